//! Moves f64 literals into constant memory.
//!
//! An instruction has room for only the high word of one. `ptxas` spends two more on each use of any
//! other, and only one on a load.

const LITERAL_LEN: usize = "0d3FF0000000000000".len();

/// The same PTX, with a table called `doubles` at its end.
pub fn pooled(ptx: &str) -> String {
    let (mut text, mut table) = (String::new(), Vec::new());
    for line in ptx.lines() {
        let is_long = |word: &&str| {
            word.len() == LITERAL_LEN && word.starts_with("0d") && !word.ends_with("00000000")
        };
        let (mut loads, mut rewritten) = (String::new(), line.to_owned());
        for (number, literal) in line.split([' ', '\t', ',', ';']).filter(is_long).enumerate() {
            let bits = literal.replace("0d", "0x");
            let place = table.iter().position(|other| *other == bits).unwrap_or_else(|| {
                table.push(bits);
                table.len() - 1
            });
            let register = format!("%double{number}");
            loads += &format!(
                " .reg .b64 {register}; ld.const.b64 {register}, [doubles+{}];",
                8 * place
            );
            rewritten = rewritten.replacen(literal, &register, 1);
        }
        text += &if loads.is_empty() { rewritten } else { format!(" {{{loads}\n{rewritten}\n }}") };
        text.push('\n');
    }
    format!("{text}.const .align 8 .b64 doubles[{}] = {{{}}};\n", table.len(), table.join(", "))
}
