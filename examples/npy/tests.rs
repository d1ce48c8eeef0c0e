//! Runs command lines on files in a temporary folder.

use stridewise::{DType, Device, Element, Fill, Generator, Op, Tensor, npy};

use crate::Result;

struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds matrix.npy, which is [[0, 1, 2], [3, 4, 5]], and pair.npy, which is [10, 20].
    fn new() -> Result<Self> {
        let folder = Self(tempfile::tempdir()?);
        folder.run("fill range --shape 2,3 -o matrix.npy")?;
        folder.run("fill range --shape 2 --dtype i32 --start 10 --step 1e1 -o pair.npy")?;
        Ok(folder)
    }

    fn run(&self, line: &str) -> Result {
        crate::run(["npy"].into_iter().chain(line.split(' ')).map(|word| {
            if word.ends_with(".npy") { self.0.path().join(word).into() } else { word.into() }
        }))
    }

    fn tensor(&self, line: &str) -> Result<Tensor> {
        self.run(&format!("{line} -o out.npy --device cpu"))?;
        Ok(npy::load(self.0.path().join("out.npy"), &Device::cpu())?)
    }

    fn output<T: Element>(&self, line: &str) -> Result<Vec<T>> {
        Ok(self.tensor(line)?.to_vec()?)
    }
}

#[test]
fn operands_are_files_or_numbers_on_either_side() -> Result {
    let folder = Folder::new()?;
    assert_eq!(folder.output::<f32>("apply multiply pair.npy -5e-1")?, [-5.0, -10.0]);
    assert_eq!(folder.output::<i32>("apply subtract -1 pair.npy")?, [-11, -21]);
    assert_eq!(folder.output::<f32>("apply clip pair.npy -inf 15")?, [10.0, 15.0]);
    assert_eq!(folder.output::<u8>("apply cast pair.npy --dtype u8")?, [10, 20]);
    for operands in ["matrix.npy pair.npy --axes 0", "pair.npy matrix.npy --axes -2"] {
        let sum = folder.output::<i64>(&format!("apply add {operands} --dtype i64"))?;
        assert_eq!(sum, [10, 11, 12, 23, 24, 25]);
    }
    Ok(())
}

#[test]
fn scatter_reduces_slices_or_elements() -> Result {
    let folder = Folder::new()?;
    folder.run("fill constant --shape 3 --dtype i8 --value -1 -o last.npy")?;
    folder.run("fill diagonal --shape 2,3 --dtype u8 -o grid.npy")?;
    for (line, expected) in [
        ("sum matrix.npy last.npy --axis -1 --size 2", &[0.0, 3.0, 0.0, 12.0][..]),
        ("max matrix.npy last.npy --axis 1 --size 1", &[2.0, 5.0]),
        ("mean matrix.npy grid.npy --axis 1 --size 2", &[1.5, 0.0, 4.0, 4.0]),
        ("min matrix.npy grid.npy --axis 0 --size 2", &[3.0, 1.0, 2.0, 0.0, 4.0, f32::INFINITY]),
    ] {
        assert_eq!(folder.output::<f32>(&format!("scatter {line}"))?, expected, "{line}");
    }
    for (line, cause) in [
        ("sum matrix.npy pair.npy --axis 0 --size 11", "index 20"),
        ("sum matrix.npy pair.npy --axis 1 --size 30", "[2, 3]"),
        ("sum matrix.npy pair.npy --axis 0", "--size"),
        ("prod matrix.npy pair.npy --axis 0 --size 30", "mean"),
    ] {
        let error = folder.run(&format!("scatter {line} -o bad.npy")).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains('\n'), "{line}: {error}");
        assert!(!folder.0.path().join("bad.npy").exists());
    }
    Ok(())
}

#[test]
fn take_reads_slices_and_checks_its_indices() -> Result {
    let folder = Folder::new()?;
    folder.run("fill range --shape 2 --dtype i8 --start -1 -o ends.npy")?;
    for axis in ["1", "-1"] {
        let columns = folder.output::<f32>(&format!("take matrix.npy ends.npy --axis {axis}"))?;
        assert_eq!(columns, [2.0, 0.0, 5.0, 3.0]);
    }
    let rows = folder.output::<f32>("take matrix.npy ends.npy --axis 0")?;
    assert_eq!(rows, [3.0, 4.0, 5.0, 0.0, 1.0, 2.0]);
    for (line, cause) in [
        ("matrix.npy pair.npy --axis 1", "index 10 at [0]"),
        ("pair.npy matrix.npy --axis 0", "integers, not f32"),
        ("matrix.npy ends.npy --axis 2", "no axis 2"),
        ("matrix.npy ends.npy", "--axis"),
        ("matrix.npy missing.npy --axis 0", "missing.npy"),
    ] {
        let error = folder.run(&format!("take {line} -o bad.npy")).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains('\n'), "{line}: {error}");
        assert!(!folder.0.path().join("bad.npy").exists());
    }
    Ok(())
}

#[test]
fn every_scan_runs_along_its_axis() -> Result {
    let folder = Folder::new()?;
    for (operation, axis, expected) in [
        ("cumsum", -1, [0.0, 1.0, 3.0, 3.0, 7.0, 12.0]),
        ("cumprod", 1, [0.0, 0.0, 0.0, 3.0, 12.0, 60.0]),
        ("cummax", 0, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
        ("cummin", 0, [0.0, 1.0, 2.0, 0.0, 1.0, 2.0]),
    ] {
        let line = format!("scan {operation} matrix.npy --axis {axis}");
        assert_eq!(folder.output::<f32>(&line)?, expected, "{line}");
    }
    let whole = folder.output::<f32>("reduce logsumexp pair.npy")?[0];
    assert_eq!(folder.output::<f32>("scan logcumsumexp pair.npy --axis 0")?, [10.0, whole]);
    let error = folder.run("scan cumsum pair.npy --axis 1 -o bad.npy").unwrap_err();
    assert!(error.to_string().contains("no axis 1"), "{error}");
    Ok(())
}

#[test]
fn sort_gives_values_or_indices_in_either_order() -> Result {
    let folder = Folder::new()?;
    let sorted = folder.output::<f32>("sort matrix.npy --axis 0 --descending")?;
    assert_eq!(sorted, [3.0, 4.0, 5.0, 0.0, 1.0, 2.0]);
    assert_eq!(folder.output::<f32>("sort matrix.npy --axis -1 --top 1")?, [0.0, 3.0]);
    let best = folder.output::<i64>("sort matrix.npy --axis 1 --descending --top 2 --indices")?;
    assert_eq!(best, [2, 1, 2, 1]);
    assert_eq!(folder.output::<i64>("sort pair.npy --axis 0 --indices")?, [0, 1]);
    let error = folder.run("sort pair.npy --axis 0 --top 3 -o bad.npy").unwrap_err();
    assert!(error.to_string().contains("fewer than 3"), "{error}");
    Ok(())
}

#[test]
fn every_operation_is_reached_by_name() -> Result {
    let folder = Folder::new()?;
    Op::ALL.iter().try_for_each(|op| {
        folder.run(&format!("apply {op} {}-o out.npy", "pair.npy ".repeat(op.arity())))
    })
}

#[test]
fn reductions_drop_their_axes_and_take_all_by_default() -> Result {
    let folder = Folder::new()?;
    for (axes, shape, sums) in [
        ("", &[][..], &[15.0][..]),
        (" --axes 0", &[3], &[3.0, 5.0, 7.0]),
        (" --axes -1", &[2], &[3.0, 12.0]),
        (" --axes -1,0", &[], &[15.0]),
        (" --axes=", &[2, 3], &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
    ] {
        let result = folder.tensor(&format!("reduce sum matrix.npy{axes}"))?;
        assert_eq!((result.shape(), &result.to_vec::<f32>()?[..]), (shape, sums), "{axes}");
    }
    assert_eq!(folder.output::<i64>("reduce sum pair.npy")?, [30]);
    Ok(())
}

#[test]
fn reductions_are_the_librarys() -> Result {
    let folder = Folder::new()?;
    let x = folder.tensor("apply abs matrix.npy")?;
    macro_rules! named {
        ($($name:ident($($argument:expr),*))*) => { [$((stringify!($name), x.$name(1 $(, $argument)*))),*] };
    }
    let contents = |x: Tensor| -> Result<_> {
        Ok((x.dtype(), x.shape().to_vec(), x.cast(DType::F64).eval()?.to_vec::<f64>()?))
    };
    for (name, expected) in named!(
        sum() prod() mean() var() std() min() max() argmin() argmax() any() all() count_nonzero()
        logsumexp() norm() softmax() log_softmax() layer_norm(1, 0, 1e-5) rms_norm(1, 1e-5)
    ) {
        let found = folder.tensor(&format!("reduce {name} matrix.npy --axes 1"))?;
        assert_eq!(contents(found)?, contents(expected.eval()?)?, "{name}");
    }
    Ok(())
}

#[test]
fn gradients_have_their_operands_shape() -> Result {
    let folder = Folder::new()?;
    folder.run("fill range --shape 3 --dtype f64 --start 1 -o row.npy")?;
    let by_base = folder.output::<f32>("grad pow matrix.npy 2 --of 0")?;
    assert_eq!(by_base, [0.0, 2.0, 4.0, 6.0, 8.0, 10.0]);
    assert_eq!(folder.output::<f64>("grad multiply matrix.npy row.npy --of 1")?, [3.0, 5.0, 7.0]);
    assert_eq!(folder.output::<f64>("grad multiply row.npy row.npy --of 1")?, [1.0, 2.0, 3.0]);
    assert_eq!(folder.output::<f64>("grad multiply -2 row.npy --of 1")?, [-2.0; 3]);
    Ok(())
}

#[test]
fn fills_are_the_librarys() -> Result {
    let folder = Folder::new()?;
    let key = |seed| Generator::new(seed).next_key();
    for (line, fill) in [
        ("constant --value -2.5", Fill::constant(-2.5)),
        ("diagonal", Fill::diagonal(1)),
        ("uniform", Fill::uniform(0.0, 1.0, key(0))),
        ("uniform --low=-3 --high -1e-3 --seed=7", Fill::uniform(-3.0, -1e-3, key(7))),
        ("uniform_int --low -5 --high 5", Fill::uniform_int(-5..5, key(0))),
        ("gaussian --mean -1 --std 2", Fill::gaussian(-1.0, 2.0, key(0))),
        ("xavier", Fill::xavier(key(0))),
        ("msra", Fill::msra(key(0))),
    ] {
        let expected = Tensor::from_fill(fill, [3, 4], DType::F32, &Device::cpu())?;
        assert_eq!(
            folder.output::<f32>(&format!("fill {line} --shape 3,4"))?,
            expected.to_vec::<f32>()?
        );
    }
    let greatest = format!("fill constant --shape= --dtype u64 --value {}", u64::MAX);
    assert_eq!(folder.output::<u64>(&greatest)?, [u64::MAX]);
    assert_eq!(folder.output::<bool>("fill diagonal --shape 1,2 --dtype bool")?, [true, false]);
    Ok(())
}

#[test]
fn mistakes_are_one_line_and_write_nothing() -> Result {
    let folder = Folder::new()?;
    for (line, word) in [
        ("apply plus pair.npy", "npy list"),
        ("apply add pair.npy", "2 operands"),
        ("apply add pair.npy matrix.npy", "[2, 3]"),
        ("apply add pair.npy matrix.npy --axes 1", "broadcast"),
        ("apply add pair.npy matrix.npy --axes -3", "no axis -3"),
        ("apply add pair.npy 1 --axes 0", "two files"),
        ("apply abs missing.npy", "missing.npy"),
        ("apply cast pair.npy", "--dtype"),
        ("apply abs pair.npy --device tpu", "tpu"),
        ("reduce median pair.npy", "logsumexp"),
        ("reduce sum missing.npy", "missing.npy"),
        ("reduce sum matrix.npy --axes -3", "no axis -3"),
        ("reduce softmax matrix.npy --axes 1,-1", "twice"),
        ("reduce sum matrix.npy --axes last", "--axes"),
        ("grad exp matrix.npy", "--of"),
        ("grad exp matrix.npy --of 1", "counted from 0"),
        ("grad pow matrix.npy 2 --of 1", "is a number"),
        ("grad exp pair.npy --of 0", "pair.npy is i32"),
        ("grad less matrix.npy 2 --of 0", "bool"),
        ("grad pow matrix.npy --of 0", "2 operands"),
        ("fill uniform", "--shape"),
        ("fill noise --shape 2", "uniform_int"),
        ("fill range --shape 2 --dtype float", "f32"),
        ("fill range --shape 2 --dtype bf16", "bf16"),
        ("fill range --shape 2 --low 1", "--low"),
        ("fill gaussian --shape 2 --std -1", "-1"),
        ("fill uniform_int --shape 2 --high 2.5", "whole"),
    ] {
        let message = folder.run(&format!("{line} -o out.npy")).expect_err(line).to_string();
        assert!(message.contains(word) && !message.contains('\n'), "{line}: {message}");
    }
    assert!(!folder.0.path().join("out.npy").exists());
    Ok(())
}
