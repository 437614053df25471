//! Help, completions and the rule list.

use crate::harness::{Sandbox, assert_has};

#[test]
fn every_command_has_an_example() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok("stskit --help");
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|l| l.split_whitespace().next());
    let commands: Vec<&str> = listed.filter(|command| *command != "help").collect();
    assert!(commands.len() >= 6, "{help}");
    for command in commands {
        assert_has(
            &sandbox.ok(&format!("stskit {command} --help")),
            &format!("Example:\n  stskit {command}"),
        );
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = r#"stskit completions bash > stskit.bash; source stskit.bash
        offer() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _stskit stskit "${!#}" "${COMP_WORDS[$# - 2]}"; echo "${COMPREPLY[@]}"; }
        offer stskit ren; offer stskit lint --kube; offer stskit plan --format m"#;
    assert_eq!(Sandbox::new().ok(script), "render\n--kube-version\nmarkdown\n");
}

#[test]
fn a_mistyped_rule_names_the_nearest() {
    Sandbox::new().run("stskit rules wrong-typ").exits(2).says("did you mean `wrong-type`?");
}
