//! What `migrate`, `delete` and `plan --live` say when there is no cluster.

use std::io::{BufRead, BufReader};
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

#[test]
fn a_proxy_with_no_scheme_is_an_http_proxy() {
    let [server, proxy] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let secure = kubeconfig(&server)
        .replace("server: 'http:", "insecure-skip-tls-verify: true, server: 'https:");
    let sandbox = Sandbox::with(&[("db.yaml", DB), ("config", &secure)]);
    let environment = format!("KUBECONFIG=config HTTPS_PROXY={}", proxy.local_addr().unwrap());
    sandbox.run(&format!("{environment} stskit plan --live db.yaml --timeout 1s")).exits(2);
    proxy.set_nonblocking(true).unwrap();
    let mut line = String::new();
    BufReader::new(proxy.accept().unwrap().0).read_line(&mut line).unwrap();
    assert_eq!(line.trim(), format!("CONNECT {} HTTP/1.1", server.local_addr().unwrap()));
}

#[test]
fn a_broken_kubeconfig_in_a_pod_is_no_reason_to_use_the_pods_cluster() {
    let sandbox = Sandbox::with(&[("db.yaml", DB)]);
    let in_pod =
        "export KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=1; unset KUBECONFIG";
    sandbox
        .run(&format!("{in_pod}; mkdir ~/.kube; echo 'clusters: [' > ~/.kube/config; stskit migrate db.yaml --yes"))
        .exits(2)
        .says("cannot read the kubeconfig: failed to parse");
}

#[test]
fn as_a_plugin_it_takes_flags_before_the_command() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with(&[("config", &kubeconfig(&server))]);
    sandbox.ok("ln -s $(command -v stskit) kubectl-sts");
    let run = |words: &str| sandbox.run(&format!("KUBECONFIG=config ./kubectl-sts {words}"));
    for words in ["-n status --context prod status db", "--context=prod -A status"] {
        run(words).exits(2).says("no context `prod`");
    }
    run("--help").exits(0).says("Usage: kubectl sts");
}
