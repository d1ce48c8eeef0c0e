//! The PTX and the launches of each strategy, held against `snapshot.txt`. A change that only moves or
//! renames code must leave that file as it is. After any other, run with `UPDATE_SNAPSHOT=1`, and
//! check the kernels that differ on a GPU.

use std::fmt::Write;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use stridewise::DType::{BF16, F16, F32, I64, U8};
use stridewise::{Axes, DType, Expr, Fill, Generator, Result, Tensor, View};

use crate::driver::{Driver, FIRST, Launch};
use crate::fresh_device;
use crate::support::Outcome;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock_driver/snapshot.txt");

type Formula = for<'a> fn(View<'a>) -> Result<Expr<'a>>;

fn times_row_sum(x: View<'_>, axis: isize) -> Result<Expr<'_>> {
    let x = Expr::from(x);
    Ok(&x * x.sum(Axes::keep(axis)))
}

fn five_points(x: View<'_>) -> Result<Expr<'_>> {
    let (side, x) = (x.shape()[0] - 2, Expr::from(x));
    let at = |row, column| x.slice(0, row..row + side).slice(1, column..column + side);
    Ok(at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - at(1, 1) * 4)
}

fn positions<'a>(len: usize) -> Expr<'a> {
    Fill::range(0, 1).expr([len], I64)
}

const CASES: &[(&str, DType, &[usize], Formula)] = &[
    ("map", F32, &[1 << 20], |x| Ok(x * 2)),
    ("map, misaligned", F16, &[1 << 20], |x| Ok(x.slice(0, 1..)? * 2)),
    ("map, reversed", U8, &[1 << 20], |x| Ok(x.flip(0)? + 1)),
    ("map, across rows", F32, &[1024, 1001], |x| Ok(x.clone() + x.index(0, 0)?)),
    ("map, short rows", F32, &[65536, 3], |x| Ok(x.clone() + x.index(0, 0)?)),
    ("map, stencil, halved", F32, &[2048, 2048], five_points),
    ("map, stencil, realigned", F32, &[2049, 2049], five_points),
    ("map, scalar divisor", F32, &[1 << 20], |x| Ok(x / 3)),
    ("map, rare path", F32, &[1 << 20], |x| Ok(Expr::from(x).sin())),
    ("map, several kernels", F32, &[4096], |x| Ok((0..100).fold(x.into(), |x, step| x + step))),
    ("map, lookup table", BF16, &[1 << 24], |x| Ok(Expr::from(x).digamma())),
    ("map, random", F32, &[1 << 20], |x| {
        Ok(x * Fill::bernoulli(0.5, Generator::new(1).next_key()).expr([1 << 20], F32))
    }),
    ("map, gather", F32, &[4096, 768], |x| {
        Ok(Expr::from(x).take(0, Fill::range(0, 2).expr([512], I64)))
    }),
    ("transpose", F32, &[1024, 1024], |x| Ok(x.clone() + x.transpose(0, 1)?)),
    ("transpose, odd", F16, &[1001, 1001], |x| Ok(x.clone() + x.transpose(0, 1)?)),
    ("transpose, short", U8, &[64, 64, 64], |x| Ok(x.clone() + x.transpose(1, 2)?)),
    ("rows, a thread each", F32, &[65536, 3], |x| Ok(Expr::from(x).sum(1))),
    ("rows, in a warp", F32, &[65536, 64], |x| Ok(Expr::from(x).sum(1))),
    ("rows, in a block", BF16, &[4096, 4096], |x| Ok(Expr::from(x).sum(1))),
    ("rows, ragged", BF16, &[4096, 1001], |x| Ok(Expr::from(x).sum(1))),
    ("rows, ragged words", F32, &[64, 100_001], |x| Ok(Expr::from(x).sum(1))),
    ("rows, in chunks", F32, &[1 << 24], |x| Ok(Expr::from(x).sum(0))),
    ("rows, in chunks, wide state", F32, &[1 << 24], |x| Ok(Expr::from(x).var(0))),
    ("rows, index", F32, &[256, 50_000], |x| Ok(Expr::from(x).argmax(1))),
    ("rows, two stages", F32, &[4096, 1024], |x| times_row_sum(x, 1)),
    ("rows, two stages, prefetched", BF16, &[1024, 32768], |x| times_row_sum(x, 1)),
    ("rows, two stages, shifted", BF16, &[512, 50_257], |x| times_row_sum(x, 1)),
    ("rows, two stages, in chunks", F32, &[4, 1 << 20], |x| times_row_sum(x, 1)),
    ("columns", F32, &[8192, 1024], |x| Ok(Expr::from(x).sum(0))),
    ("columns, short", F32, &[16, 65536], |x| Ok(Expr::from(x).sum(0))),
    ("columns, narrow", U8, &[1 << 20, 3], |x| Ok(Expr::from(x).sum(0))),
    ("columns, two stages", F32, &[256, 4096], |x| times_row_sum(x, 0)),
    ("scan rows, in a warp", F32, &[65536, 64], |x| Ok(x.cumsum(1))),
    ("scan rows, in a block", BF16, &[4096, 2048], |x| Ok(x.logcumsumexp(1))),
    ("scan rows, chunks in turn", F32, &[512, 50_257], |x| Ok(x.cumsum(1))),
    ("scan rows, in three passes", F32, &[1 << 24], |x| Ok(x.cumsum(0))),
    ("scan columns, chunks in turn", F32, &[1024, 16384], |x| Ok(x.cummax(0))),
    ("scan columns, in three passes", F32, &[8192, 1024], |x| Ok(x.cumsum(0))),
    ("channels", BF16, &[32, 64, 56, 56], |x| Ok(Expr::from(x).sum([0, 2, 3]))),
    ("permuted, by subtrees", F32, &[1024, 1024], |x| Ok(Expr::from(x.transpose(0, 1)?).sum(..))),
    ("permuted, in a block", F32, &[64, 49, 100], |x| {
        Ok(Expr::from(x.transpose(1, 2)?).sum([1, 2]))
    }),
    ("permuted, in chunks", F32, &[1001, 1001], |x| Ok(Expr::from(x.transpose(0, 1)?).sum(..))),
    ("scatter, sorted", BF16, &[8192, 64], |x| Ok(x.scatter_sum(0, positions(8192), 9000))),
    ("scatter, sorted, narrow", F32, &[100], |x| Ok(x.scatter_max(0, positions(100), 100))),
    ("scatter, histogram", U8, &[1 << 20], |x| Ok(x.bincount(256))),
    ("scatter, histogram, cached", I64, &[1 << 20], |x| Ok(x.bincount(1 << 16))),
    ("put, few", BF16, &[4096, 64], |x| Ok(x.put(0, positions(8), x.clone().slice(0, ..8)?))),
    ("put, many", F32, &[4096, 3], |x| Ok(x.put(0, positions(100), 1))),
    ("block sort, in a warp", BF16, &[4096, 200], |x| Ok(x.argsort(1))),
    ("block sort", F32, &[4096, 1000], |x| Ok(x.sort(1))),
    ("radix sort", BF16, &[64, 100_000], |x| Ok(x.argsort(1))),
    ("radix sort, scanned", U8, &[1 << 24], |x| Ok(x.sort(0))),
    ("radix select", BF16, &[64, 100_000], |x| Ok(x.top_k(1, 50)[1].clone())),
];

/// A hash of the PTX without its comments, and without the names of kernels, functions and labels.
fn fingerprint(ptx: &str) -> u64 {
    let code = ptx.lines().map(|line| line.split("//").next().unwrap_or_default());
    let words = code.flat_map(|line| line.split([' ', '\t', ',', ';', '(', '[']));
    let is_name = |word: &str| word.starts_with(['$', '_']) || word.starts_with("stridewise");
    FxBuildHasher.hash_one(Vec::from_iter(words.filter(|word| !word.is_empty() && !is_name(word))))
}

fn describe(Launch { blocks, threads, shared_bytes, ptx, args, .. }: &Launch) -> String {
    let is_address = |word: u64| (1 << 36..1 << 48).contains(&word);
    let arg = |&word: &u64| if is_address(word) { "@".to_owned() } else { format!("{word:x}") };
    let (ptx, args) = (fingerprint(ptx), Vec::from_iter(args.iter().map(arg)).join(" "));
    format!("{blocks} x {threads}, {shared_bytes} shared, PTX {ptx:016x}, arguments {args}")
}

#[test]
fn every_strategy_gives_the_kernels_and_launches_on_file() -> Outcome {
    let driver = Driver::take();
    let (device, mut found) = (fresh_device(&driver, FIRST)?, String::new());
    for (name, dtype, shape, formula) in CASES {
        let x = Tensor::zeros(shape, *dtype, &device)?;
        driver.launches();
        formula(x.view())?.eval()?;
        for launch in driver.launches() {
            writeln!(found, "{name}: {}", describe(&launch))?;
        }
    }
    if std::env::var_os("UPDATE_SNAPSHOT").is_some() {
        std::fs::write(FILE, &found)?;
    }
    let expected = std::fs::read_to_string(FILE)?;
    let changed = Vec::from_iter(found.lines().filter(|line| !expected.contains(line)));
    assert!(found == expected, "these differ from {FILE}:\n{}", changed.join("\n"));
    Ok(())
}
