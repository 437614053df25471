//! What `migrate`, `delete` and `plan --live` say when there is no cluster.

use std::net::TcpListener;

use crate::harness::{DB, Sandbox};

const COMMANDS: [&str; 3] =
    ["plan --live db.yaml", "migrate db.yaml --yes", "delete db --cascade orphan --yes"];

fn kubeconfig(server: &TcpListener) -> String {
    format!(
        "{{current-context: test, contexts: [{{name: test, context: {{cluster: test}}}}],
          clusters: [{{name: test, cluster: {{server: 'http://{}'}}}}]}}",
        server.local_addr().unwrap()
    )
}

#[test]
fn a_missing_or_empty_kubeconfig_is_named() {
    let sandbox = Sandbox::with(&[("db.yaml", DB)]);
    for command in COMMANDS {
        sandbox.run(&format!("stskit {command}")).exits(2).says("set KUBECONFIG");
        sandbox
            .run(&format!("KUBECONFIG=absent stskit {command}"))
            .exits(2)
            .says("cannot read the kubeconfig");
    }
}

#[test]
fn a_server_that_does_not_answer_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with(&[("db.yaml", DB), ("config", &kubeconfig(&silent))]);
    for command in COMMANDS {
        let run = |flags: &str| {
            sandbox.run(&format!("KUBECONFIG=config stskit {command} {flags}")).exits(2)
        };
        run("--timeout 200ms").says("cannot reach the API server at http://127.0.0.1:");
        run("--context prod").says("no context `prod`; it has test");
    }
}

#[test]
fn offline_commands_never_connect() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with(&[("db.yaml", DB), ("config", &kubeconfig(&server))]);
    sandbox.ok("export KUBECONFIG=config; stskit render db.yaml && stskit lint db.yaml && stskit plan db.yaml db.yaml");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}
