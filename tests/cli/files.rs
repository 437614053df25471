//! `render --in-place` and `lint --fix` lose nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::harness::{DB, Sandbox, entries};

const WRITERS: [&str; 2] = ["stskit render --in-place", "stskit lint --fix"];

fn unfixed() -> String {
    format!("{DB}  updateStrategy:\n    type: OnDelete\n")
}

#[test]
fn a_symlink_stays_a_link_and_its_target_keeps_its_mode() {
    for writer in WRITERS {
        let sandbox = Sandbox::with(&[("real/db.yaml", &unfixed())]);
        fs::set_permissions(sandbox.path("real/db.yaml"), Permissions::from_mode(0o640)).unwrap();
        symlink("real/db.yaml", sandbox.path("link.yaml")).unwrap();
        sandbox.ok(&format!("{writer} link.yaml real"));
        assert!(sandbox.path("link.yaml").is_symlink());
        assert_eq!(sandbox.read("real/db.yaml"), unfixed() + "    rollingUpdate: null\n");
        assert_eq!(fs::metadata(sandbox.path("link.yaml")).unwrap().mode() & 0o777, 0o640);
    }
}

#[test]
fn a_file_that_does_not_change_is_not_written() {
    for writer in WRITERS {
        let sandbox = Sandbox::with(&[("db.yaml", DB)]);
        let inode = || fs::metadata(sandbox.path("db.yaml")).unwrap().ino();
        let before = inode();
        sandbox.ok(&format!("{writer} db.yaml"));
        assert_eq!(inode(), before);
    }
}

#[test]
fn a_read_only_file_stops_every_write() {
    for writer in WRITERS {
        let sandbox = Sandbox::with(&[("a.yaml", &unfixed()), ("b.yaml", &unfixed())]);
        fs::set_permissions(sandbox.path("b.yaml"), Permissions::from_mode(0o444)).unwrap();
        sandbox
            .run(&format!("{writer} ."))
            .exits(2)
            .says("b.yaml, so no file was changed: it is read-only");
        assert_eq!([sandbox.read("a.yaml"), sandbox.read("b.yaml")], [unfixed(), unfixed()]);
    }
}

/// A limit on file size fails a write halfway, as a full disk does, and needs no privilege.
#[test]
fn a_write_that_fails_halfway_changes_nothing_and_leaves_nothing() {
    let large = unfixed() + &"# a comment\n".repeat(1000);
    for writer in WRITERS {
        let sandbox = Sandbox::with(&[("a.yaml", &unfixed()), ("b.yaml", &large)]);
        sandbox
            .run(&format!("trap '' XFSZ; ulimit -f 4; {writer} ."))
            .exits(2)
            .says("no file was changed");
        assert_eq!([sandbox.read("a.yaml"), sandbox.read("b.yaml")], [unfixed(), large.clone()]);
        assert_eq!(entries(&sandbox.path("")).len(), 2);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_stdout_is_a_failure() {
    Sandbox::with(&[("db.yaml", DB)])
        .run("stskit render db.yaml > /dev/full")
        .exits(2)
        .says("No space left");
}
