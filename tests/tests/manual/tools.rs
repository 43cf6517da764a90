//! Examples around the real pip, npm, make and OpenTofu, with no network.

use whykilled_tests::builds::CPP;
use whykilled_tests::installers::{lab_file, provider, source_of};
use whykilled_tests::manual::{Example, MEASUREMENTS, example};

fn with_requirements(example: Example) -> Example {
    example.file("requirements.txt", "jinja2\n").after(&format!(
        "export PIP_NO_INDEX=1 PIP_FIND_LINKS='{}' PIP_TARGET=site PIP_DISABLE_PIP_VERSION_CHECK=1",
        lab_file("installers/wheels")
    ))
}

/// A package with one dependency, and its lock file.
fn with_package(example: Example) -> Example {
    example
        .file("package.json", "{}")
        .after("export npm_config_{offline=true,audit=false,fund=false,update_notifier=false}")
        .after(&format!("npm install --package-lock-only '{}'/ms-*.tgz", lab_file("installers/tarballs")))
}

/// A root module that uses one real provider. Nothing configures AWS or calls it.
fn with_module(example: Example, name: &str, body: &str) -> Example {
    let providers = format!("required_providers {{\n{name} = {{ source = \"{}\" }}\n}}", source_of(name));
    example.file("main.tf", format!("terraform {{\n{providers}\n}}\n{body}\n")).after("export CHECKPOINT_DISABLE=1")
}

fn initialised(example: Example) -> Example {
    example.after(&format!("tofu init -plugin-dir '{}'", lab_file("conda/plugins")))
}

#[test]
fn pip_installs_as_it_would_alone() {
    with_requirements(example("docs/start.md", "pip install")).succeeds().printed("Successfully installed");
}

#[test]
fn a_run_of_pip_becomes_a_page() {
    with_requirements(example("docs/html.md", "pip install")).succeeds().wrote("run.html", "pip finished");
}

#[test]
fn npm_installs_with_a_watch_for_stalls() {
    with_package(example("docs/start.md", "--stall-after")).succeeds().printed("added 1 package");
}

#[test]
fn npm_is_sized() {
    with_package(example("docs/start.md", "whykilled size")).succeeds().printed("resources:\n  requests:");
}

#[test]
fn make_builds_with_fit() {
    let project =
        example("docs/start.md", "--fit").file("Makefile", "main: main.cc\n").file("main.cc", "int main() {}");
    project.succeeds().wrote("main", "ELF");
}

#[test]
fn googletest_is_fitted_into_its_limit() {
    example("docs/fit.md", "whykilled run --fit")
        .after(&format!("export MAKEFLAGS=-s LAB_BUILDS='{}'\n{}", lab_file("builds"), CPP.prepare))
        // Which programs wait, and for how long, depends on how the compilers are scheduled.
        .varying(r"(?<fixed>held back) .* for a|which cost [^;]+|For full speed.*")
        .varying(r"(?m)(?<fixed>^  held by).*")
        .varying(MEASUREMENTS)
        .succeeds()
        .printed(" x cc1plus (up to ");
}

#[test]
fn terraform_applies_as_it_would_alone() {
    let module =
        with_module(example("docs/start.md", "terraform apply"), "random", r#"resource "random_pet" "one" {}"#);
    let module = initialised(module).link("bin/terraform", lab_file("conda/bin/tofu"));
    module.after("exec <<<yes").succeeds().printed("Apply complete! Resources: 1 added");
}

#[test]
fn the_aws_provider_is_sized() {
    let schema = initialised(with_module(example("docs/size.md", "tofu providers schema"), "aws", ""));
    // A busy machine gives it less than a core, which is written in millicores.
    let cores = r#"(?<fixed>cpu:) "?[0-9.]+m?"?"#;
    // The comments give the reasons for the figures, and those change with the measurements. All name the mean.
    let sized = schema.varying(r"(?m)^#.*").varying(cores).varying(MEASUREMENTS).succeeds();
    sized.printed("# memory: peak ").printed("# cpu: ").printed("mean ").wrote("schema.json", "aws_s3_bucket");
}

#[test]
fn the_aws_provider_is_named_when_it_is_stopped() {
    let binary = provider("aws");
    let overrides =
        format!("provider_installation {{\ndev_overrides {{\n\"{}\" = \"plugins\"\n}}\n}}", source_of("aws"));
    with_module(example("docs/terraform.md", "tofu validate"), "aws", r#"provider "aws" {}"#)
        .file(".tofurc", overrides)
        .link("plugins", binary.rsplit_once('/').unwrap().0)
        // The lab takes the latest release of the provider.
        .varying(r"_v[0-9.]+")
        .varying(MEASUREMENTS)
        .start()
        .fails_with(&[137]);
}
