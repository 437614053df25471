//! A server that is busy, and a connection that fails.

use std::time::Duration;

use crate::rig::{Fate, MIGRATE, Namespace, THE_DELETE, db, grown, single_claim};

#[test]
fn throttling_lost_answers_and_dropped_watches_are_got_past() {
    let namespace = Namespace::running(&single_claim(&db("{}")), &grown(&db("{}")), "");
    let pvcs = namespace.pvcs();
    let (ran, _) = namespace.run_relayed(MIGRATE, |request, earlier, _| {
        let is_first = !earlier.iter().any(|other| other.line == request.line);
        let watches = earlier.iter().filter(|other| other.is_watch()).count();
        match request.is_watch() {
            true if watches < 3 => Fate::LoseAnswer(Box::new(|| ())),
            false if is_first && request.is_write() => Fate::LoseAnswer(Box::new(|| ())),
            false if is_first => Fate::Throttle(0),
            _ => Fate::Pass,
        }
    });
    ran.exits(0);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
    assert_eq!(namespace.node().stopped, ["db-0", "db-1", "db-2"]);
}

#[test]
fn a_write_that_lands_but_answers_504_is_not_sent_again() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "--server-side");
    let (ran, relay) =
        namespace.run_relayed(
            MIGRATE,
            |request, _, _| if request.is_write() { Fate::TimeOut } else { Fate::Pass },
        );
    ran.exits(0);
    let (method, part) = THE_DELETE;
    let deletes: Vec<_> = relay.writes().into_iter().filter(|it| it.writes(method, part)).collect();
    assert!(deletes.windows(2).all(|pair| pair[0].body != pair[1].body), "{deletes:#?}");
    namespace.assert_reached_new("--server-side");
}

#[test]
fn retry_after_is_honoured() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "");
    let (method, part) = THE_DELETE;
    let (ran, relay) = namespace.run_relayed(MIGRATE, move |request, earlier, _| {
        match request.writes(method, part) && !earlier.iter().any(|it| it.writes(method, part)) {
            true => Fate::Throttle(2),
            false => Fate::Pass,
        }
    });
    ran.exits(0);
    let requests = relay.requests();
    let throttled = requests.iter().position(|it| it.writes(method, part)).unwrap();
    assert!(
        requests[throttled + 1].arrived >= requests[throttled].arrived + Duration::from_secs(2)
    );
}

#[test]
fn a_watch_that_goes_quiet_holds_nothing_up() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "");
    namespace.node().holds_resizes = true;
    let node = namespace.shared_node();
    let (ran, relay) =
        namespace.run_relayed(&format!("{MIGRATE} --timeout 1m"), move |request, earlier, _| {
            let is_lifted =
                earlier.iter().any(|it| it.is_write() && it.body.contains("guard\":null"));
            node.lock().unwrap().holds_resizes &= !(request.is_watch() && is_lifted);
            if request.is_watch() { Fate::Silence } else { Fate::Pass }
        });
    ran.exits(0);
    assert!(relay.requests().iter().any(|it| it.is_watch()));
    assert_eq!(namespace.capacities()["data-db-2"], "2Gi");
}

#[test]
fn a_kubeconfig_list_is_merged_as_kubectl_merges_it() {
    let namespace = Namespace::running(&db("{}"), &db("{}"), "");
    namespace.write("first", "{apiVersion: v1, kind: Config, current-context: ''}");
    for list in ["absent:kubeconfig", "first:kubeconfig", ":kubeconfig:"] {
        namespace.ok(&format!("export KUBECONFIG={list}; kubectl get sts/db"));
        namespace
            .run(&format!("KUBECONFIG={list} stskit plan --live new.yaml"))
            .exits(0)
            .says("No changes in 1 ");
    }
}

#[test]
fn a_client_certificate_of_version_1_is_named() {
    let namespace = Namespace::running(&db("{}"), &db("{}"), "");
    // Old releases of OpenSSL make version 1 where there is no extension, and new ones on request.
    namespace.ok(
        "openssl req -newkey rsa:2048 -nodes -keyout key.pem -subj /CN=old -out request.pem &&
         { openssl req -x509v1 -in request.pem -key key.pem -config /dev/null -out old.pem ||
           openssl x509 -req -in request.pem -signkey key.pem -out old.pem; } &&
         openssl x509 -in old.pem -text | grep 'Version: 1' &&
         kubectl config set-credentials admin --client-certificate old.pem --client-key key.pem",
    );
    namespace
        .run("stskit plan --live new.yaml")
        .exits(2)
        .says("the client certificate is X.509 version 1");
}
