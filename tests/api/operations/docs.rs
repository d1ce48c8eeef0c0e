//! Holds the tables in `docs/` to the code.

use stridewise::Op;

use super::allowance::{Allowance, allowance};
use super::signature::{Takes, gives_bool, takes};

macro_rules! descriptions {
    ($($(#[doc = $doc:literal])* $(#[doc($($aliases:tt)*)])? $variant:ident
        $name:ident($($arg:ident: $type:ident),*) -> $out:ident $body:tt)*) => {
        /// Each operation with its arguments' names and its doc comment.
        const DESCRIPTIONS: &[(Op, &[&str], &str)] =
            &[$((Op::$variant, &[$(stringify!($arg)),*], concat!($($doc),*))),*];
    };
}

stridewise_kernels::for_each_operation!(descriptions);

fn row(&(op, args, meaning): &(Op, &[&str], &str)) -> String {
    let dtypes = match takes(op) {
        Takes::All => "all",
        Takes::Numbers => "int, float",
        Takes::Floats => "float",
        Takes::Integers => "int",
        Takes::Bits => "bool, int",
    };
    let result = if gives_bool(op) { " → bool" } else { "" };
    let bound = match allowance(op) {
        Allowance::Exact => "exact".to_owned(),
        Allowance::Ulps(single, double) => format!("1 / {single} / {double}"),
        Allowance::Special => "[own page](special-functions.md)".to_owned(),
    };
    let (args, meaning) = (args.join(", "), meaning.trim().replace('|', "\\|"));
    format!("| `{op}({args})` | {meaning} | {dtypes}{result} | {bound} |\n")
}

#[test]
fn the_table_of_operations_is_current() {
    let table: String = DESCRIPTIONS.iter().map(row).collect();
    let page = include_str!("../../../docs/operations.md").replace("\r\n", "\n");
    assert!(page.contains(&format!("---|\n{table}\n")), "docs/operations.md should have:\n{table}");
}

#[test]
fn every_inexact_operation_has_a_measured_error() {
    let page = include_str!("../../../docs/accuracy.md");
    for &op in Op::ALL {
        let is_inexact = matches!(allowance(op), Allowance::Ulps(..));
        assert_eq!(
            page.contains(&format!("\n| `{op}` | 0.")),
            is_inexact,
            "{op} in docs/accuracy.md"
        );
    }
}
