//! Runs the example under Open MPI's `mpirun`, on this machine.

use std::process::{Command, Output};

fn train(ranks: usize, text: &str, seed: &str) -> Output {
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "-n", &ranks.to_string()]);
    mpirun.args([env!("CARGO_BIN_EXE_word-vectors"), text, "--seed", seed]);
    mpirun.args(["--steps", "8", "--batch", "32"]).output().expect("mpirun is installed")
}

fn report(ranks: usize, seed: &str) -> String {
    let Output { status, stdout, stderr } = train(ranks, "../../LICENSE-MIT", seed);
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[test]
fn every_number_of_ranks_prints_the_same() {
    let alone = report(1, "1");
    let losses = alone.lines().filter_map(|line| line.split_once("loss ")?.1.parse().ok());
    assert!(
        matches!(Vec::<f32>::from_iter(losses)[..], [first, last] if last < 0.95 * first),
        "{alone}"
    );
    // Three ranks cut the micro-batches unevenly, and of nine one has none.
    for ranks in [2, 3, 4, 9] {
        assert_eq!(report(ranks, "1"), alone, "on {ranks} ranks");
    }
    assert_ne!(report(1, "2").lines().last(), alone.lines().last());
}

#[test]
fn a_missing_text_ends_every_rank() {
    let Output { status, stderr, .. } = train(2, "missing.txt", "1");
    assert!(!status.success() && String::from_utf8_lossy(&stderr).contains("missing.txt: "));
}
