//! The `stskit` command.

/// The checks make and free small values by the thousand, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    stskit::run()
}
