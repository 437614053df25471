//! Another webhook changes the StatefulSet on its way in.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::json;

use super::way::Way;
use super::{finish, is_pending, managed};
use crate::rig::{CONTROLLER, MODES, Namespace, db, each, eventually, grown, single_claim};

/// It prints its port, and answers every review with its argument as the patch.
const SERVER: &str = "import base64, http.server, json, ssl, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers['Content-Length'])))
        patch = base64.b64encode(sys.argv[1].encode()).decode()
        uid = review.pop('request')['uid']
        review['response'] = {'uid': uid, 'allowed': True, 'patchType': 'JSONPatch', 'patch': patch}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header('Content-Length', len(body))
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *_):
        pass
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('tls.crt', 'tls.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()";

/// A webhook for the StatefulSets of one namespace. Its name sorts after stskit's, so it is called later.
struct Mutator<'a> {
    namespace: &'a Namespace,
    /// It ends when its stdin closes.
    server: Child,
}

impl<'a> Mutator<'a> {
    /// Returns once the API server sets `path` to `value`, which is JSON that holds "injected".
    fn start(namespace: &'a Namespace, operations: &str, path: &str, value: &str) -> Self {
        namespace.write("server.py", SERVER);
        let bundle = namespace.ok(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mutator \
               -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt && base64 -w0 tls.crt",
        );
        let patch = format!(r#"[{{"op": "add", "path": "{path}", "value": {value}}}]"#);
        let mut command = namespace.command(&format!("exec python3 server.py '{patch}'"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let name = &namespace.name;
        namespace.apply(&format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
              metadata: {{name: {name}}},
              webhooks: [{{name: mutator.example.com, admissionReviewVersions: [v1], sideEffects: None,
                clientConfig: {{url: 'https://127.0.0.1:{port}', caBundle: '{bundle}'}},
                namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}},
                rules: [{{apiGroups: [apps], apiVersions: [v1], operations: [{operations}],
                  resources: [statefulsets]}}]}}]}}"
        ));
        let (root, probe) = (namespace.path_of("statefulsets"), db("metadata: {name: probe}"));
        eventually("the mutator to be called", || {
            let answer = namespace.cluster.send("POST", &format!("{root}?dryRun=All"), &probe);
            answer["spec"].to_string().contains("injected")
        });
        Self { namespace, server }
    }
}

impl Drop for Mutator<'_> {
    fn drop(&mut self) {
        let name = &self.namespace.name;
        self.namespace.run(&format!("kubectl delete mutatingwebhookconfiguration {name}"));
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

/// The mutator is newer than the StatefulSet, so only the successor gets its label.
fn a_label_for_new_pod_templates(way: Way, announcement: &str) {
    let namespace = way.running(&db("{}"), &grown(&db("{}")));
    let pvcs = namespace.pvcs();
    let label = "/spec/template/metadata/labels/mesh";
    let _mutator = Mutator::start(&namespace, "CREATE", label, r#""injected""#);
    let ran = way.carry_out(&namespace);
    namespace.ok("stskit status db --wait --timeout 100s");
    let (told, stopped) = (ran.stdout + &ran.stderr, namespace.node().stopped.clone());
    let is_announced = told.contains(announcement) && !told.contains("No pod restarts");
    assert!(is_announced || stopped.is_empty(), "{stopped:?} restarted after:\n{told}");
    namespace.assert_tidy();
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_migration_announces_the_restarts_that_a_mutated_pod_template_brings() {
    a_label_for_new_pod_templates(Way::Migrate, "template-mutated");
}

#[test]
fn an_apply_is_warned_of_the_restarts_that_a_mutated_pod_template_brings() {
    a_label_for_new_pod_templates(Way::Apply, "restart");
}

#[test]
fn an_apply_with_no_change_leaves_alone_a_stateful_set_whose_claims_a_later_webhook_labels() {
    each(&MODES, |(_, flag)| {
        let namespace = Namespace::new(CONTROLLER.0.admin.cluster).with_node();
        let (path, labels) =
            ("/spec/volumeClaimTemplates/0/metadata/labels", json!({"backup": "injected"}));
        let _mutator = Mutator::start(&namespace, "CREATE, UPDATE", path, &labels.to_string());
        namespace.write("new.yaml", single_claim(&managed("{}")).to_string());
        let apply = format!("kubectl apply {flag} -f new.yaml");
        namespace.ok(&apply);
        namespace.settle();
        let (uid, pods) = (namespace.uid(), namespace.pods());

        namespace.ok(&apply);
        finish(&namespace);
        assert_eq!((namespace.uid(), namespace.pods()), (uid, pods));
        assert!(!is_pending(&namespace));
        assert_eq!(namespace.set().pointer(path), Some(&labels));
    });
}
