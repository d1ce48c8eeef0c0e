//! The examples' command lines. `cargo build --examples` must have run, into the same target folder.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use stridewise::DType::{F16, F32, F64, I8};
use stridewise::{Device, Fill, Generator, Result, Tensor, npy, safetensors};

use crate::{tensor, values};

/// Runs `line` in `folder`, and gives what it prints.
fn run(folder: &Path, line: &str) -> String {
    let examples = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    let mut words = line.split(' ');
    let mut command = Command::new(examples.join(words.next().unwrap()));
    let output = command.args(words).current_dir(folder).output().expect("a built example");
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

#[test]
fn npy_reduce_grad_and_take() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "npy fill range --shape 2,2 -o x.npy");
    run(folder.path(), "npy fill range --shape 2 --dtype i64 --start -1 -o ends.npy");
    for (line, expected) in [
        ("reduce mean x.npy --axes -1", &[0.5, 2.5][..]),
        ("reduce sum x.npy", &[6.0]),
        ("grad pow x.npy 2 --of 0", &[0.0, 2.0, 4.0, 6.0]),
        ("take x.npy ends.npy --axis 1", &[1.0, 0.0, 3.0, 2.0]),
    ] {
        run(folder.path(), &format!("npy {line} -o y.npy"));
        assert_eq!(values(npy::load(folder.path().join("y.npy"), &Device::cpu())?), expected);
    }
    Ok(())
}

#[test]
fn quantise() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    safetensors::save(folder.path().join("in"), [("weight", &tensor(&[896f32, -4.0], [1, 2]))])?;
    run(folder.path(), "quantise in out --to e4m3 --axis 0 --device cpu");
    let all = safetensors::load(folder.path().join("out"), &Device::cpu())?;
    assert_eq!(
        (values(&all["weight"]), values(&all["weight_scale"])),
        (vec![448.0, -2.0], vec![2.0])
    );
    Ok(())
}

/// The rows and the sweeps take minutes, so they are only looked for in the help.
#[test]
fn bench() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "bench --device cpu --first-use --json out.json");
    assert!(fs::read_to_string(folder.path().join("out.json")).unwrap().contains("first_use_ms"));
    let help = run(folder.path(), "bench --help");
    for option in ["[ROWS]", "--sweep", "--reduction-sweep", "--operations", "--fused"] {
        assert!(help.contains(option), "{help}");
    }
}

#[test]
fn the_others_take_a_device() {
    let here = Path::new(".");
    assert!(run(here, "quickstart --device cpu").contains("on cpu"));
    for name in ["adam", "asian_option", "init_weights", "normalise_images", "zipf_mandelbrot"] {
        assert!(run(here, &format!("{name} --device cpu --help")).contains("--device"), "{name}");
    }
}
