//! Small projects for the real installers to work on, with no network.

use crate::Run;

/// A path under the lab's tools.
pub fn lab_file(relative: &str) -> String {
    format!("{}/{relative}", std::env::var("LAB_TOOLS").expect("LAB_TOOLS is set: use tests/lab/run"))
}

/// The source address of a real Terraform provider, which is also its directory among the lab's plugins.
pub fn source_of(name: &str) -> String {
    let mut hosts = std::fs::read_dir(lab_file("conda/plugins")).expect("the lab's providers").flatten();
    let host = hosts.find(|host| host.path().join("hashicorp").join(name).exists()).expect("the provider");
    format!("{}/hashicorp/{name}", host.file_name().display())
}

/// The binary of a real Terraform provider, such as `aws`.
pub fn provider(name: &str) -> String {
    let mut path = std::path::PathBuf::from(lab_file(&format!("conda/plugins/{}", source_of(name))));
    while let Ok(entries) = std::fs::read_dir(&path) {
        let is_on_the_way = |entry: &std::path::PathBuf| {
            entry.is_dir() || entry.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(b"terraform-"))
        };
        path = entries.flatten().map(|entry| entry.path()).find(is_on_the_way).expect("the provider's binary");
    }
    path.display().to_string()
}

/// Installs the project that [`Run::python_project`] writes.
pub const PIP_INSTALL: &str = "pip install --no-index --no-build-isolation --no-cache-dir --target site ./project";

impl Run {
    /// A source package in `project/`, whose build backend runs one line of Python while it builds the wheel.
    #[must_use]
    pub fn python_project(self, while_building: &str) -> Run {
        let manifest = "[project]\nname = 'sample'\nversion = '1'\n\
                        [build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
        let backend = format!(
            r#"import os, subprocess, time, zipfile
FILES = {{"METADATA": "Metadata-Version: 2.1\nName: sample\nVersion: 1\n", "RECORD": "",
         "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}}
def hold(mebibytes):
    return [(bytearray(b"x" * 2**22), time.sleep(0.004)) for _ in range(mebibytes // 4)]
def prepare_metadata_for_build_wheel(directory, config_settings=None):
    os.mkdir(directory + "/sample-1.dist-info")
    open(directory + "/sample-1.dist-info/METADATA", "w").write(FILES["METADATA"])
    return "sample-1.dist-info"
def build_wheel(directory, config_settings=None, metadata_directory=None):
    {while_building}
    with zipfile.ZipFile(directory + "/sample-1-py3-none-any.whl", "w") as wheel:
        for name, text in FILES.items():
            wheel.writestr("sample-1.dist-info/" + name, text)
    return "sample-1-py3-none-any.whl"
"#
        );
        self.file("project/pyproject.toml", manifest)
            .file("project/backend.py", backend)
            .after("export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore")
    }

    /// A package whose `postinstall` script is `script`. Its `hold.js` takes mebibytes to hold outside the heap,
    /// and its `leak.js` fills the heap.
    #[must_use]
    pub fn node_project(self, script: &str) -> Run {
        let manifest = serde_json::json!({"name": "sample", "version": "1.0.0", "license": "MIT", "scripts": {"postinstall": script}});
        let hold = "const held = []; const step = () => held.push(Buffer.alloc(1 << 22, 1)) < process.argv[2] / 4 \
                    ? setTimeout(step, 4) : setTimeout(() => held.length, 200); step();";
        self.file("package.json", manifest.to_string())
            .file("hold.js", hold)
            .file("leak.js", "const held = []; for (;;) held.push(new Array(10000).fill(held.length));")
            .after("export npm_config_cache=$PWD/cache npm_config_update_notifier=false npm_config_offline=true")
            .after("export npm_config_audit=false npm_config_fund=false; ulimit -c 0")
    }

    /// A root module that uses one provider, which Terraform finds in `plugins` with no `init`.
    #[must_use]
    pub fn terraform_project(self, name: &str, plugins: &str, body: &str) -> Run {
        let source = source_of(name);
        let module =
            format!("terraform {{\n required_providers {{\n  {name} = {{ source = \"{source}\" }}\n }}\n}}\n{body}");
        let settings =
            format!("provider_installation {{\n dev_overrides {{\n  \"{source}\" = \"{plugins}\"\n }}\n}}\n");
        self.file("main.tf", module).file("tofurc", settings).after("export TF_CLI_CONFIG_FILE=$PWD/tofurc")
    }
}
