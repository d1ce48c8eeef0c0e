//! What the builder and the reordering may do with each effect.

use stridewise_kernels::snippets::Snippet::{self, Barrier, Load4, LoadShared4, Plus, Store4};

use super::builder::Builder;
use super::kernel::{Arg, Call, Callee};
use super::reorder::depth_first;

fn snippet_of(call: &Call) -> Snippet {
    let Callee::Snippet(snippet) = call.callee else { unreachable!("only snippets are called") };
    snippet
}

/// What is left of calls that all have the same argument: as built, and after reordering.
fn kept(snippets: &[Snippet]) -> [Vec<Snippet>; 2] {
    let mut code = Builder::default();
    snippets.iter().for_each(|&snippet| _ = code.snippet(snippet, &[Arg::LoopIndex]));
    let body = code.take_body();
    [&body, &depth_first(&body)].map(|calls| calls.iter().map(snippet_of).collect())
}

#[test]
fn pure_calls_are_merged_across_anything_and_dropped_if_unused() {
    assert_eq!(kept(&[Plus, Store4, Plus]), [vec![Plus, Store4], vec![Store4]]);
}

#[test]
fn a_load_is_repeated_only_after_a_write_or_a_wait() {
    assert_eq!(kept(&[Load4, LoadShared4, Load4]), [[Load4, LoadShared4]; 2]);
    for between in [Store4, Snippet::StoreShared4, Snippet::StoreSharedIf, Barrier] {
        for load in [Load4, LoadShared4] {
            assert_eq!(kept(&[load, between, load, load]), [[load, between, load]; 2]);
        }
    }
}

/// The outputs are unused, as those of an atomic may be.
#[test]
fn every_write_and_wait_is_kept_in_order() {
    let calls = [Store4, Store4, Barrier, Barrier, Store4, Snippet::Fence, Snippet::Fence];
    assert_eq!(kept(&calls), [calls; 2]);
}

#[test]
fn a_pure_call_is_put_off_until_it_is_needed() {
    let mut code = Builder::default();
    let address = code.plus(Arg::LoopIndex, 4);
    let [] = code.outputs(Barrier, &[]);
    let [] = code.outputs(Store4, &[address]);
    let calls = depth_first(&code.take_body());
    assert_eq!(Vec::from_iter(calls.iter().map(snippet_of)), [Barrier, Plus, Store4]);
    assert_eq!(calls[2].args[..], [Arg::Result { call: 1, output: 0 }]);
}
