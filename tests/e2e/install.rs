//! Each way to install stskit gives one that works outside the checkout.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::git::committed;
use crate::harness::{DB, Ran, STSKIT, Sandbox, assert_has, overrides, repository, yaml};
use crate::rig::{Cluster, Installation, eventually};

/// The folder that all installs build in. It starts with the tests' own dependencies.
static BUILDS: LazyLock<PathBuf> = LazyLock::new(|| {
    let (own, folder) = (
        Path::new(STSKIT).parent().unwrap(),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"),
    );
    Sandbox::new().ok(&format!(
        "mkdir -p {folder:?}/debug && cd {own:?} && cp -au .fingerprint build deps {folder:?}/debug"
    ));
    folder
});

/// A script in which cargo works as it does for the tests. Nothing is optimised, as it is the
/// installing that is under test.
fn with_cargo(script: &str) -> String {
    let home = std::env::home_dir().unwrap();
    let folder =
        |name: &str, default: &str| std::env::var_os(name).map_or(home.join(default), Into::into);
    format!(
        "export CARGO_HOME={:?} RUSTUP_HOME={:?} CARGO_TARGET_DIR={:?} CARGO_INCREMENTAL=0 \
         CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16; {script}",
        folder("CARGO_HOME", ".cargo"),
        folder("RUSTUP_HOME", ".rustup"),
        *BUILDS,
    )
}

/// A repository that holds the working tree.
fn published() -> Sandbox {
    let copy = Sandbox::new();
    let files = "git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT -";
    copy.ok(&format!(
        "(cd {:?} && {files}) | tar -x && git init -q && git add . && git commit -qm all",
        repository("")
    ));
    copy
}

fn installed(install: &str) {
    let sandbox = Sandbox::with(&[
        ("db.yaml", DB),
        ("config.yaml", &overrides("[{statefulSet: {spec: {replicas: 5}}}]")),
    ]);
    sandbox.ok(&with_cargo(&format!("{install} --debug --locked --root .")));
    assert_eq!(
        sandbox.ok("bin/stskit render -c config.yaml db.yaml"),
        DB.replace("replicas: 3", "replicas: 5")
    );
}

#[test]
fn from_a_git_url() {
    let source = published();
    installed(&format!("cargo install --git file://{}", source.path("").display()));
}

#[test]
fn from_the_package() {
    let source = published();
    source.ok(&with_cargo(
        "cargo package --locked --no-verify --target-dir target && tar -xf target/package/*.crate",
    ));
    installed(&format!("cargo install --path {}stskit-*", source.path("").display()));
}

#[test]
fn the_hooks_install_from_a_git_url_and_guard_commits() {
    let source = published();
    let sandbox = guarded_by(&source, "");
    // pre-commit has no way to ask for the build that the other installs share.
    let tools = Sandbox::with(&[(
        "cargo",
        &format!(
            "#!/bin/sh\n[ $1 != install ] || set -- \"$@\" --debug --locked\nexec {:?} \"$@\"\n",
            env!("CARGO")
        ),
    )]);
    tools.ok("chmod +x cargo");
    // Without the tests' own stskit, which comes first on PATH.
    let path = format!("PATH={:?}:${{PATH#*:}}", tools.path(""));
    let hook =
        |id: &str| sandbox.run(&with_cargo(&format!("{path}; git add -A && pre-commit run {id}")));
    hooks_guard_commits(&sandbox, "", &hook);
}

/// A repository that uses each hook of `source` whose id has this suffix.
fn guarded_by(source: &Sandbox, suffix: &str) -> Sandbox {
    let hooks = ["lint", "fix", "plan", "plan-build"].map(|id| format!("id: stskit-{id}{suffix}"));
    let config = format!(
        "repos:\n- repo: file://{}\n  rev: '{}'\n  hooks: [{}]\n",
        source.path("").display(),
        source.ok("git rev-parse HEAD").trim(),
        hooks.join(", "),
    );
    committed(&[
        (".pre-commit-config.yaml", &config),
        ("db.yaml", DB),
        ("chart/db.yaml", "{{- end }}\n"),
    ])
}

/// `run` gets the arguments of `pre-commit run`.
fn hooks_guard_commits(sandbox: &Sandbox, suffix: &str, run: &dyn Fn(&str) -> Ran) {
    let hook = |id: &str| run(&format!("{id}{suffix}"));
    run("--all-files").exits(0);

    sandbox.write(
        "db.yaml",
        format!(
            "{}  updateStrategy:\n    type: OnDelete\n",
            DB.replacen("app: db", "release: 1.10", 1)
        ),
    );
    hook("stskit-lint").exits(1).says("error[wrong-type]").says("warning[on-delete-without-null]");
    hook("stskit-fix").exits(1).says("files were modified by this hook");
    assert_has(&sandbox.read("db.yaml"), "release: \"1.10\"");
    assert_has(&sandbox.read("db.yaml"), "rollingUpdate: null");
    run("").exits(0);

    sandbox.write("db.yaml", DB.replace("1Gi", "2Gi"));
    hook("stskit-plan").exits(1).says("recreate: ");
    sandbox.write("db.yaml", DB);
    sandbox.write("kustomization.yaml", "resources: [db.yaml]\ncommonLabels: {team: a}\n");
    hook("stskit-plan").exits(0);
    hook("stskit-plan-build").exits(1).says("recreate: ");
    sandbox.ok("rm db.yaml kustomization.yaml");
    hook("stskit-plan").exits(1).says("delete: ");
}

#[test]
fn the_wheel_needs_no_rust_and_serves_the_hooks_kubectl_and_the_action() {
    let source = published();
    source.ok(&with_cargo("maturin build --locked --out wheels"));
    let listing =
        source.ok("python3 -m zipfile --list wheels/*.whl | tail -n +2 | grep -v dist-info");
    assert!(listing.lines().count() == 1 && listing.contains(".data/scripts/stskit "), "{listing}");

    let home = Sandbox::with(&[
        ("db.yaml", DB),
        ("config.yaml", &overrides("[{statefulSet: {spec: {replicas: 5}}}]")),
    ]);
    home.ok(
        "python3 -m venv venv && for tool in bash git kubectl kustomize pre-commit curl grep sed cut mkdir openssl tar gzip; do
           mkdir -p tools && ln -s $(command -v $tool) tools; done",
    );
    let bare = format!("PATH={:?}", home.path("tools"));
    let path = format!("{bare}:{:?}", home.path("venv/bin"));
    home.ok(&format!(
        "{path}; ! command -v cargo && pip install --no-index {:?}/*.whl",
        source.path("wheels")
    ));
    let rendered = DB.replace("replicas: 3", "replicas: 5");
    assert_eq!(home.ok(&format!("{path}; stskit render -c config.yaml db.yaml")), rendered);

    home.ok("ln -s stskit venv/bin/kubectl-sts");
    assert_eq!(home.ok(&format!("{path}; kubectl sts render -c config.yaml db.yaml")), rendered);
    home.run(&format!("{path}; kubectl sts roll --help")).exits(0).says("Usage: kubectl sts roll");

    let sandbox = guarded_by(&source, "-system");
    hooks_guard_commits(&sandbox, "-system", &|id| {
        sandbox.run(&format!("{path}; git add -A && pre-commit run {id}"))
    });

    // The repository stands for its own server, with a release as the workflow packs it.
    let tag = concat!("v", env!("CARGO_PKG_VERSION"));
    source.ok(&format!(
        "git tag -am release {tag} && folder=releases/download/{tag} &&
         scripts/pack-release wheels/*.whl {tag} x86_64-unknown-linux-gnu $folder && cd $folder && sha256sum stskit-* > SHA256SUMS"
    ));
    let install = |reference: &str| {
        home.ok("rm -rf stskit path");
        home.run(&format!(
            "{bare} RUNNER_TEMP=$PWD RUNNER_OS=Linux RUNNER_ARCH=X64 GITHUB_PATH=$PWD/path GITHUB_SERVER_URL=file:// \
             GITHUB_ACTION_PATH={0:?} ACTION_REPOSITORY={0:?} ACTION_REF={reference} {0:?}/scripts/action-install &&
             $(< path)/stskit --version",
            source.path("")
        ))
    };
    install(tag).exits(0).says("stskit ");
    install(source.ok("git rev-parse HEAD").trim()).exits(0).says("stskit ");
    install("main").exits(127).says("cargo: command not found");
    source.ok("echo >> $(echo releases/download/*/*.tar.gz)");
    install(tag).exits(2).says("checksum");
}

#[test]
fn the_image_is_small_and_runs_as_nobody_with_no_network() {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("functions/fix-update-strategy/examples/on-delete"), "base");
    let source = published();
    // The quickest build whose size is near that of the real one.
    source.ok(&with_cargo("CARGO_PROFILE_RELEASE_OPT_LEVEL=z scripts/build-static"));
    let [images, state] = ["images", "state"].map(|folder| sandbox.path(folder));
    let buildah = |args: &str| {
        format!("buildah --root {images:?} --runroot {state:?} --storage-driver vfs {args}")
    };
    sandbox.ok(&buildah(&format!(
        "build --build-arg BINARY=prebuilt --tag stskit {:?}",
        source.path("")
    )));
    let config = sandbox.run(&buildah("inspect stskit")).exits(0).json()["OCIv1"]["config"].take();
    assert_eq!([&config["User"], &config["Entrypoint"][0]], ["nobody", "/stskit"]);
    let bytes: u64 = sandbox
        .ok(&buildah("push -q stskit docker-archive:image.tar && wc -c < image.tar"))
        .trim()
        .parse()
        .unwrap();
    println!("the image has {bytes} bytes");
    assert!(bytes < 10_000_000);

    let container = sandbox.ok(&buildah("from stskit"));
    let run =
        buildah(&format!("run --isolation chroot --user nobody {} /stskit", container.trim()));
    sandbox.write("bin/stskit", format!("#!/bin/sh\nexec unshare --net {run}\n"));
    let build = "chmod +x bin/stskit && PATH=$PWD/bin:$PATH kustomize build --enable-alpha-plugins --enable-exec base";
    assert_has(&sandbox.ok(build), "rollingUpdate: null");
}

/// With the arguments, the user and the files that a kubelet would give it.
#[test]
fn the_controllers_image_serves_the_webhook_as_its_deployment_runs_it() {
    let (installation, source) = (Installation::new(Cluster::private()), published());
    let admin = &installation.admin;
    source.ok(&with_cargo("scripts/build-static controller"));
    let manifests = admin.ok("stskit install --image stskit");
    let deployment =
        manifests.split("\n---\n").map(yaml).find(|it| it["kind"] == "Deployment").unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    let args =
        pod["containers"][0]["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    let args = Vec::from_iter(args).join(" ").replace("$(NAMESPACE)", "stskit-system");
    let args = args.replace(":8443", &format!(":{}", installation.port)).replace(":8080", ":0");
    admin.write(
        "run",
        format!(
            r#"set -e
            buildah() {{ command buildah --root $PWD/images --runroot $PWD/state --storage-driver vfs "$@"; }}
            buildah build --build-arg BINARY=prebuilt --target controller --tag stskit {:?}
            container=$(buildah from stskit)
            folder=$(buildah mount $container)/var/run/secrets/kubernetes.io/serviceaccount
            setting() {{ kubectl config view --output "jsonpath={{.clusters[0].cluster.$1}}"; }}
            mkdir -p $folder && cp $(setting certificate-authority) $folder/ca.crt
            kubectl -n stskit-system create token stskit > $folder/token
            printf stskit-system > $folder/namespace && chmod -R a+rX $folder
            server=$(setting server)
            buildah run --isolation chroot --user {} --env KUBERNETES_SERVICE_HOST=127.0.0.1 \
              --env KUBERNETES_SERVICE_PORT=${{server##*:}} $container /stskit {args} 2> log"#,
            source.path(""),
            pod["securityContext"]["runAsUser"],
        ),
    );
    let mut run = admin.command("exec bash run &> /dev/null").spawn().unwrap();
    eventually("the webhook", || {
        assert_eq!(run.try_wait().unwrap(), None, "{}", admin.ok("cat log"));
        installation.is_webhook_called()
    });
    admin.run(&format!(
        "kill $(grep -lzx -e --listen=:{} /proc/[0-9]*/cmdline | xargs grep -la ^/stskit | cut -d/ -f3)",
        installation.port
    ));
    assert!(run.wait().unwrap().success(), "{}", admin.read("log"));
}
