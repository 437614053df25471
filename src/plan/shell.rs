//! Commands that can be pasted into a POSIX shell. Everything in them is quoted.

use std::fmt;

/// Stands in an argument for the value of the shell variable `n`. No real argument holds a NUL.
pub(super) const N: &str = "\0";

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// The arguments of one program.
    Direct(Vec<String>),
    /// For what takes a pipe or a loop.
    Script(String),
}

impl Command {
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Direct(argv) => argv.clone(),
            Self::Script(script) => vec!["sh".into(), "-c".into(), script.clone()],
        }
    }

    /// Each command runs only if the one before it succeeded.
    pub(super) fn all(commands: impl IntoIterator<Item = Self>) -> Self {
        Self::Script(
            commands
                .into_iter()
                .map(|command| command.to_string())
                .collect::<Vec<_>>()
                .join(" && "),
        )
    }

    pub(super) fn piped_into(self, next: Self) -> Self {
        Self::Script(format!("{self} | {next}"))
    }

    /// Sets `n` to what this command prints.
    pub(super) fn into_n(self) -> Self {
        Self::Script(format!("n=$({self})"))
    }

    /// Runs `body` with `n` set to each ordinal from `first`, for as many as this command prints.
    pub(super) fn for_each_ordinal(self, first: i64, ascending: bool, body: Self) -> Self {
        let ordinal = if ascending { "i" } else { "count - 1 - i" };
        Self::Script(format!(
            "(count=$({self}) && i=0 && while [ \"$i\" -lt \"$count\" ]; do \
             n=$(({first} + {ordinal})) && {body} || exit; i=$((i + 1)); done)"
        ))
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Script(script) => f.write_str(script),
            Self::Direct(argv) => {
                f.write_str(&argv.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
            }
        }
    }
}

/// Single quotes, in which no shell expands anything, not even an interactive one's `!`.
fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,@%+".contains(c);
    let part = |part: &str| match part.chars().all(is_plain) && !word.is_empty() {
        true => part.to_owned(),
        false => format!("'{}'", part.replace('\'', r"'\''")),
    };
    word.split(N).map(part).collect::<Vec<_>>().join("\"$n\"")
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn output(command: &Command) -> String {
        let output = std::process::Command::new("sh").arg("-c").arg(command.to_string()).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn print(word: &str) -> Command {
        Command::Direct(vec!["printf".into(), "%s".into(), word.into()])
    }

    #[test]
    fn any_text_reaches_the_program_unchanged() {
        for word in [
            "",
            "a b",
            "it's",
            "$(echo x)",
            "`x`",
            "\"$HOME\"",
            "a;b|c&d",
            "*",
            "~",
            "#",
            "a\nb",
            "\\",
        ] {
            assert_eq!(output(&print(word)), word);
        }
    }

    #[test]
    fn loops_count_from_the_first_ordinal_in_either_direction() {
        let run = |ascending| {
            output(&print("3").for_each_ordinal(5, ascending, print(&format!("db-{N} "))))
        };
        assert_eq!(run(true), "db-5 db-6 db-7 ");
        assert_eq!(run(false), "db-7 db-6 db-5 ");
    }
}
