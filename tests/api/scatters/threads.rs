//! The CPU's bits do not depend on its threads, at sizes that it shares out in each of its ways.

use fastrand::Rng;
use stridewise::DType::F32;
use stridewise::{Device, Tensor};

use super::counts::counted;
use super::masks::check_positions;
use super::reference::{Array, Form, Rule};
use super::{assert_gives, spread};
use crate::support::Outcome;

fn in_pools(check: impl Fn() -> Outcome + Sync) -> Outcome {
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        pool.install(|| check().map_err(|error| error.to_string()))?;
    }
    Ok(())
}

#[test]
fn scatters_and_puts() -> Outcome {
    let (rng, cpu) = (&mut Rng::with_seed(1), &Device::cpu());
    let form = Form { axis: 1, is_along: false };
    let cases = [
        ([1, 530_000, 1], 50, 1),
        ([1, 400_000, 1], 300_000, 0),
        ([1, 66_000, 16], 4097, 2),
        ([1, 50_000, 16], 9, 1),
        ([5, 36_000, 3], 99, 1),
    ];
    for (shape @ [outer, len, inner], size, how) in cases {
        let (values, targets) = (Array::noise(rng, F32, &shape), [outer, size, inner]);
        let (indices, old) =
            (Array::of_targets(&spread(rng, how, len, size)), Array::noise(rng, F32, &targets));
        let [on_values, on_indices, on_old] = [values.on(cpu)?, indices.on(cpu)?, old.on(cpu)?];
        let rules = [Rule::Sum, Rule::Max]
            .map(|rule| (rule, rule.expected(form, &values, &indices, &targets)));
        let after_put = form.after_put(&old, &indices, &values);
        in_pools(|| {
            for (rule, expected) in &rules {
                let found = rule.of(form, (&on_values).into(), (&on_indices).into(), &targets);
                assert_gives(found, expected, &format!("{rule:?} of {shape:?}"))?;
            }
            assert_gives(
                on_old.put(1, &on_indices, &on_values),
                &after_put,
                &format!("put of {shape:?}"),
            )
        })?;
    }
    Ok(())
}

#[test]
fn counts() -> Outcome {
    let rng = &mut Rng::with_seed(2);
    for size in [5, 500_000] {
        let targets = spread(rng, 1, 800_000, size);
        let x = Tensor::from_vec(Vec::from_iter(targets.iter().map(|&own| own as u32)), [800_000])?;
        in_pools(|| {
            assert!(x.bincount(size).eval()?.to_vec::<i64>()? == counted(&targets, size));
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn masks() -> Outcome {
    let rng = &mut Rng::with_seed(3);
    let mask = Vec::from_iter((0..800_001).map(|_| rng.u8(..9) == 0));
    in_pools(|| check_positions(&Device::cpu(), &mask))
}
