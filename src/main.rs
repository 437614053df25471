//! The `stskit` command.

fn main() -> std::process::ExitCode {
    stskit::run()
}
