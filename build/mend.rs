//! Rewrites the instructions that `ptxas` is known to miscompile, wherever LLVM chose them.
//!
//! `opaque_zero` is a constant in memory whose value `ptxas` cannot assume.

/// The line, or a block that means the same.
pub fn mend(line: &str) -> String {
    let Some((opcode, operands)) = line.trim().split_once(char::is_whitespace) else {
        return line.to_owned();
    };
    let (to, from) = operands.trim().trim_end_matches(';').split_once(", ").unwrap_or_default();
    let zero = |bits| format!(".reg .b{bits} %zero; ld.const.b{bits} %zero, [opaque_zero];");
    match opcode.split('.').collect::<Vec<_>>()[..] {
        // `ptxas` assumes that these never wrap, and drops a negation before a three-way maximum.
        ["neg", kind @ ("s16" | "s32" | "s64")] => {
            format!(" {{ {} sub.{kind} {to}, %zero, {from}; }}", zero(&kind[1..]))
        }
        ["abs", kind @ ("s16" | "s32" | "s64")] => format!(
            " {{ {} sub.{kind} %zero, %zero, {from}; max.{kind} {to}, %zero, {from}; }}",
            zero(&kind[1..])
        ),
        // Dividing by 0, or the least integer by -1, is unspecified, which `ptxas` exploits even
        // behind a branch. No snippet uses such a result, so those divisors become 1.
        ["div" | "rem", kind] if !kind.starts_with('f') => {
            let (dividend, divisor) = from.split_once(", ").unwrap_or_default();
            let bits: u32 = kind[1..].parse().unwrap_or(64);
            let overflow = format!(
                "setp.eq.{kind} %wraps, %by, -1; \
                 setp.eq.and.b{bits} %wraps, {dividend}, {:#x}, %wraps; or.pred %bad, %bad, %wraps;",
                1u64 << (bits - 1)
            );
            format!(
                " {{ .reg .pred %bad, %wraps; .reg .b{bits} %by; mov.b{bits} %by, {divisor}; \
                 setp.eq.{kind} %bad, %by, 0; {} selp.b{bits} %by, 1, %by, %bad; \
                 {opcode} {to}, {dividend}, %by; }}",
                if kind.starts_with('s') { &overflow } else { "" }
            )
        }
        // It reuses the result of a conversion for as long as the source's low register is not
        // written. So the low word is made to depend on the high one: low ^ (high & 0).
        ["cvt", .., result, source @ ("f64" | "s64" | "u64")]
            if result.contains('f') || source == "f64" =>
        {
            format!(
                " {{ {} .reg .b32 %low, %high; .reg .b64 %fresh; mov.b64 {{%low, %high}}, {from}; \
                 lop3.b32 %low, %low, %high, %zero, 0x78; mov.b64 %fresh, {{%low, %high}}; \
                 {opcode} {to}, %fresh; }}",
                zero("32")
            )
        }
        _ => line.to_owned(),
    }
}
