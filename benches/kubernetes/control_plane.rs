//! A real etcd and kube-apiserver on loopback, for the benchmark and the tests. Their programs must be on the PATH.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// It is killed when it is dropped. If that is in a panic, the end of its log is printed.
pub(crate) struct Process {
    pub(crate) child: Child,
    log: PathBuf,
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            println!(
                "{}:\n{}",
                self.log.display(),
                lines[lines.len().saturating_sub(8)..].join("\n")
            );
        }
    }
}

impl Process {
    fn spawn(command: &mut Command, directory: &TempDir) -> Self {
        let program = PathBuf::from(command.get_program());
        let mut name = tempfile::Builder::new();
        let log = name
            .prefix(program.file_name().unwrap())
            .tempfile_in(directory);
        let (file, log): (File, _) = log.unwrap().keep().unwrap();
        let child = command
            .current_dir(directory)
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        let child = child.unwrap_or_else(|error| {
            panic!(
                "{}: {error}; CONTRIBUTING.md says how to install it",
                program.display()
            )
        });
        Self { child, log }
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) struct ControlPlane {
    api_server: Option<Process>,
    _etcd: Process,
    etcd_url: String,
    port: u16,
    pub(crate) runtime: Runtime,
    admin: Option<Client>,
    directory: TempDir,
}

impl ControlPlane {
    /// With the shipped manifests applied. The kubeconfig `admin` may do anything, and `apportion` what they allow.
    pub(crate) fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let (etcd_url, peer_url) = [free_port(), free_port()]
            .map(|port| format!("http://127.0.0.1:{port}"))
            .into();
        let mut etcd = Command::new("etcd");
        etcd.args([
            "--listen-client-urls",
            &etcd_url,
            "--advertise-client-urls",
            &etcd_url,
            "--listen-peer-urls",
            &peer_url,
        ]);
        let mut plane = Self {
            api_server: None,
            _etcd: Process::spawn(&mut etcd, &directory),
            etcd_url,
            port: free_port(),
            runtime: Runtime::new().unwrap(),
            admin: None,
            directory,
        };
        output_of(
            Command::new("openssl")
                .args(["genrsa", "-out"])
                .arg(plane.path("accounts.key")),
        );
        let token = uuid::Uuid::new_v4().to_string();
        plane.write("tokens.csv", &format!("{token},admin,admin,system:masters"));
        plane.write_kubeconfig("admin", &token);
        plane.start_api_server();

        plane.kubectl(&[
            "apply",
            "--filename",
            concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/kubernetes.yaml"),
        ]);
        let token = plane.kubectl(&["create", "token", "apportion", "--namespace", "kube-system"]);
        plane.write_kubeconfig("apportion", token.trim());
        plane
    }

    pub(crate) fn start_api_server(&mut self) {
        let mut command = Command::new("kube-apiserver");
        command.args([
            "--etcd-servers",
            &self.etcd_url,
            "--secure-port",
            &self.port.to_string(),
        ]);
        command.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            // Each needs a controller: to make accounts, and to take a new node's taint away.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ]);
        self.api_server = Some(self.spawn(&mut command));
        wait_for("the API server", || {
            self.admin = self.client("admin");
            self.runtime
                .block_on(self.try_send("GET", "/readyz", &Json::Null))
                .ok()?;
            self.runtime
                .block_on(self.try_send("GET", "/api/v1/namespaces/default", &Json::Null))
                .ok()
        });
    }

    pub(crate) fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn write_kubeconfig(&self, name: &str, token: &str) {
        let cluster = json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": self.path("apiserver.crt")});
        self.write(name, &kubeconfig(&cluster, &json!({"token": token})));
    }

    /// `None` until the API server has written its certificate.
    pub(crate) fn client(&self, kubeconfig: &str) -> Option<Client> {
        self.runtime.block_on(async {
            let file = Kubeconfig::read_from(self.path(kubeconfig)).unwrap();
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            Client::try_from(config.ok()?).ok()
        })
    }

    /// It runs in the directory that has the kubeconfigs.
    pub(crate) fn spawn(&self, command: &mut Command) -> Process {
        Process::spawn(command, &self.directory)
    }

    pub(crate) fn spawn_apportion(&self, kubeconfig: &str, args: &[&str]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_apportion"));
        command.args([
            "kubernetes",
            "--listen",
            "127.0.0.1:0",
            "--kubeconfig",
            kubeconfig,
        ]);
        self.spawn(command.args(args))
    }

    /// With its default profile, and without the client's limit of 50 calls a second.
    pub(crate) fn spawn_kube_scheduler(&self) -> Process {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": "admin", "qps": 10_000, "burst": 10_000},
            "leaderElection": {"leaderElect": false},
        });
        self.write("kube-scheduler.json", &config.to_string());
        self.spawn(
            Command::new("kube-scheduler")
                .args(["--config=kube-scheduler.json", "--secure-port=0"]),
        )
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, args: &[&str]) -> String {
        let mut command = Command::new("kubectl");
        output_of(
            command
                .current_dir(&self.directory)
                .args(["--kubeconfig=admin", "--cache-dir=cache"])
                .args(args),
        )
    }

    async fn try_send(&self, method: &str, path: &str, body: &Json) -> anyhow::Result<String> {
        let content_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = hyper::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body)?;
        let client = self
            .admin
            .as_ref()
            .ok_or_else(|| anyhow::anyhow!("there is no certificate yet"))?;
        Ok(client.request_text(request).await?)
    }

    #[track_caller]
    pub(crate) fn send(&self, method: &str, path: &str, body: &Json) -> Json {
        let answer = self.runtime.block_on(self.try_send(method, path, body));
        serde_json::from_str(&answer.unwrap_or_else(|error| panic!("{method} {path}: {error}")))
            .unwrap()
    }

    /// Pods, nodes and namespaces, many at a time.
    pub(crate) fn create(&self, objects: impl IntoIterator<Item = Json>) {
        let create = async |object: Json| {
            let plural = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
            let path = match object["metadata"]["namespace"].as_str() {
                Some(namespace) => format!("/api/v1/namespaces/{namespace}/{plural}"),
                None => format!("/api/v1/{plural}"),
            };
            self.try_send("POST", &path, &object)
                .await
                .unwrap_or_else(|error| panic!("{object}: {error}"));
        };
        self.runtime
            .block_on(stream::iter(objects).for_each_concurrent(16, create));
    }
}

pub(crate) fn kubeconfig(cluster: &Json, user: &Json) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    });
    config.to_string()
}
