//! The examples' command lines. `STRIDEWISE_EXAMPLES` names the folder that holds their binaries.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use stridewise::DType::{F16, F32, F64, I8};
use stridewise::{Device, Fill, Generator, Result, Tensor, npy};

use crate::values;

/// Runs `line` in `folder`, and gives what it prints.
fn run(folder: &Path, line: &str) -> String {
    let examples = env::var_os("STRIDEWISE_EXAMPLES").expect("STRIDEWISE_EXAMPLES is set");
    let mut words = line.split(' ');
    let mut command = Command::new(Path::new(&examples).join(words.next().unwrap()));
    let output = command.args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn npy_fill() -> Result<()> {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::best());
    let key = |seed| Generator::new(seed).next_key();
    for (options, fill, dtype) in [
        ("constant --value -3 --dtype i8", Fill::constant(-3), I8),
        ("range --start 2 --step 0.5", Fill::range(2, 0.5), F32),
        ("diagonal --device cpu", Fill::diagonal(1), F32),
        ("uniform --dtype f64", Fill::uniform(0.0, 1.0, key(0)), F64),
        ("uniform_int --low -5 --high 9 --dtype i8", Fill::uniform_int(-5..9, key(0)), I8),
        ("gaussian --seed 7 --mean -1 --std 2", Fill::gaussian(-1.0, 2.0, key(7)), F32),
        ("xavier", Fill::xavier(key(0)), F32),
        ("msra", Fill::msra(key(0)), F32),
    ] {
        run(folder.path(), &format!("npy fill {options} --shape 2,3 --output x.npy"));
        let found = npy::load(folder.path().join("x.npy"), &device)?;
        assert_eq!((found.dtype(), found.shape()), (dtype, &[2, 3][..]), "{options}");
        assert_eq!(values(found), values(Tensor::from_fill(fill, [2, 3], dtype, &device)?));
    }
    Ok(())
}

#[test]
fn npy_apply_and_list() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for line in [
        "npy fill range --shape 2,2 -o x.npy",
        "npy fill range --start -1 --step 3 --shape 2 -o y.npy",
        "npy --device cpu apply multiply x.npy y.npy --axes 0 -o z.npy",
        "npy apply clip z.npy -0.5 5 --output z.npy",
        "npy apply cast z.npy --dtype f16 -o z.npy",
    ] {
        run(folder.path(), line);
    }
    let z = npy::load(folder.path().join("z.npy"), &Device::cpu())?;
    assert_eq!((z.dtype(), values(&z)), (F16, vec![0.0, -0.5, 4.0, 5.0]));
    assert!(run(folder.path(), "npy list").lines().any(|line| line == "clip 3"));
    Ok(())
}

/// The rows and the sweep take minutes, so they are only looked for in the help.
#[test]
fn bench() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "bench --device cpu --first-use --json out.json");
    assert!(fs::read_to_string(folder.path().join("out.json")).unwrap().contains("first_use_ms"));
    let help = run(folder.path(), "bench --help");
    assert!(help.contains("[ROWS]") && help.contains("--sweep"), "{help}");
}

#[test]
fn the_others_take_a_device() {
    let here = Path::new(".");
    assert!(run(here, "quickstart --device cpu").contains("on cpu"));
    for name in ["adam", "init_weights", "normalise_images", "zipf_mandelbrot"] {
        assert!(run(here, &format!("{name} --device cpu --help")).contains("--device"), "{name}");
    }
}
