//! Hostile input is refused by the limit's name, within 1 GiB of memory.

use std::fs::File;

use crate::harness::{DB, Sandbox};

fn refused_everywhere(sandbox: &Sandbox, limit: &str) {
    sandbox.write("db.yaml", DB);
    for command in [
        "stskit < hostile.yaml",
        "stskit render hostile.yaml",
        "stskit render -c hostile.yaml db.yaml",
        "stskit lint hostile.yaml",
        "stskit lint -c hostile.yaml db.yaml",
        "stskit plan db.yaml hostile.yaml",
    ] {
        sandbox.run(&format!("ulimit -d 1048576; {command}")).exits(2).says(limit);
    }
}

#[test]
fn input_over_the_size_limit() {
    let sandbox = Sandbox::new();
    File::create(sandbox.path("hostile.yaml")).unwrap().set_len((512 << 20) + 1).unwrap();
    refused_everywhere(&sandbox, "limit of 512 MiB");
    sandbox.run("ulimit -d 1048576; stskit render < /dev/zero").exits(2).says("limit of 512 MiB");
}

#[test]
fn deep_nesting() {
    for opener in ["[", "{a: ", "- ", "? "] {
        refused_everywhere(
            &Sandbox::with(&[("hostile.yaml", &opener.repeat(100_000))]),
            "limit of 200 levels",
        );
    }
}

#[test]
fn alias_bombs() {
    let level =
        |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "));
    let laughs = format!("l0: &l0 lol\n{}", (1..12).map(level).collect::<String>());
    let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), ["*a"; 20_000].join(", "));
    for bomb in [laughs, long] {
        refused_everywhere(&Sandbox::with(&[("hostile.yaml", &bomb)]), "limit of 1000000 nodes");
    }
}

#[test]
fn nesting_just_under_the_limit_is_handled() {
    let deep = format!("{DB}status: {}{}\n", "[".repeat(198), "]".repeat(198));
    let sandbox = Sandbox::with(&[("db.yaml", DB), ("deep.yaml", &deep)]);
    sandbox.run("stskit render --apply-mode server deep.yaml").exits(0).says("rollingUpdate: {}");
    sandbox.run("stskit lint deep.yaml").exits(1).says("wrong-type");
    sandbox.run("stskit plan db.yaml deep.yaml").exits(1).says("invalid-manifest");
}
