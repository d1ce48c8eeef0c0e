//! Packs stand-ins for the programs, and starts the bundle's script on them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn shell_at_root() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    Ok(shell)
}

#[test]
fn programs_are_chosen_by_name() -> Result<()> {
    let shell = shell_at_root()?;
    let all = selection(&shell, &[])?;
    for option in ["--test=api", "--example=bench", "--bin=beside-cudarc"] {
        assert!(all.iter().any(|found| found == option), "{option} is not in {all:?}");
    }
    assert_eq!(selection(&shell, &["api"])?, ["--test=api"]);
    assert!(selection(&shell, &["nothing"]).is_err());
    Ok(())
}

#[test]
fn the_script_starts_packed_programs() -> Result<()> {
    let shell = shell_at_root()?;
    let bundle = shell.create_temp_dir()?;
    let bundle = bundle.path();
    pack(&shell, &[("bench".into(), "/bin/echo".into())], &bundle.join(ARCHIVE))?;
    shell.copy_file("benches/gpu/run", bundle)?;
    assert!(cmd!(shell, "{bundle}/run first-use").read()?.contains("--device cuda --first-use"));
    Ok(())
}

#[test]
fn the_gate_fails_with_any_of_its_parts() -> Result<()> {
    let shell = shell_at_root()?;
    let bundle = shell.create_temp_dir()?;
    let bundle = bundle.path();
    for (name, script) in [
        ("api", r#"if [ $1 = --list ]; then echo "a::cuda: test"; else [ $BROKEN != tests ]; fi"#),
        (
            "differential",
            r#"echo "cases: 1 passed, 0 failed, 0 left"; [ $3 != random_$BROKEN::cuda ]"#,
        ),
        ("compute-sanitizer", "[ $BROKEN != memcheck ]"),
    ] {
        fs::write(bundle.join(name), format!("#!/bin/sh\n{script}\n"))?;
        fs::set_permissions(bundle.join(name), fs::Permissions::from_mode(0o755))?;
    }
    cmd!(shell, "tar -cJf {bundle}/{ARCHIVE} -C {bundle} api differential").run()?;
    shell.copy_file("benches/gpu/run", bundle)?;
    shell.set_var("PATH", format!("{}:{}", bundle.display(), shell.var("PATH")?));
    for broken in ["nothing", "tests", "cases", "joins", "memcheck"] {
        let output =
            cmd!(shell, "bash {bundle}/run gate").env("BROKEN", broken).ignore_status().output()?;
        let log = String::from_utf8(output.stdout)?;
        assert_eq!(output.status.success(), broken == "nothing", "{log}");
        assert_eq!(log.contains(&format!("-- {broken} FAILED")), broken != "nothing", "{log}");
    }
    Ok(())
}
