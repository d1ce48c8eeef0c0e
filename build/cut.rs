//! Parses the kernel crate's PTX, and writes it as the Rust tables of `backend/gpu/snippets.rs`.
//!
//! Whatever could later fail or differ from the CPU is refused here, so that it stops the build
//! and never a user's call.

use std::collections::{BTreeMap, BTreeSet};

use crate::mend::mend;

/// Instructions that the GPU has no hardware for, and about how many it runs instead.
const LONG: [&str; 4] = ["div.", "rem.", "rcp.", "sqrt."];
const LONG_COST: usize = 12;

type Result<T> = std::result::Result<T, String>;

const HEADER: [&str; 3] = [".version 6.3", ".target sm_75", ".address_size 64"];

/// Text that must not appear, and why.
const FORBIDDEN: [(&str, &str); 5] = [
    ("trap;", "can panic"),
    (".approx", "uses an approximate instruction"),
    (".full", "uses an approximate division"),
    (".ftz", "flushes subnormals to zero"),
    (".callprototype", "makes an indirect call"),
];

/// A function or a table.
struct Item<'a> {
    /// Everything before the body. For a table, its whole definition.
    head: Vec<&'a str>,
    body: Option<Vec<&'a str>>,
}

pub fn table(ptx: &str) -> Result<String> {
    let (snippets, support): (BTreeMap<_, _>, BTreeMap<_, _>) =
        parse(ptx)?.into_iter().partition(|(name, _)| name.starts_with("snippet_"));
    let mut used = BTreeSet::new();
    let mut text = String::from("static SNIPPETS: &[SnippetText] = &[\n");
    for (name, item) in &snippets {
        let needs = needs(name, item, &support)?;
        let indices: Vec<_> = (0..)
            .zip(support.keys())
            .filter(|(_, name)| needs.contains(**name))
            .map(|(index, _)| index)
            .collect();
        text += &snippet(&name["snippet_".len()..], item, &indices)?;
        used.extend(needs);
    }
    text += "];\nstatic SUPPORT: &[Support] = &[\n";
    for (name, Item { head, body }) in &support {
        let head = head.join("\n").replace(".visible ", "");
        let (declaration, definition) = match body {
            _ if !used.contains(name) => Default::default(),
            Some(body) => (format!("{head};\n"), format!("{head}\n{{\n{}}}\n", mended(body))),
            None => (head + "\n", String::new()),
        };
        text +=
            &format!("Support {{ declaration: {declaration:?}, definition: {definition:?} }},\n");
    }
    Ok(text + "];\n")
}

fn mended(body: &[&str]) -> String {
    body.iter().map(|line| mend(line).replace('\t', " ") + "\n").collect()
}

fn words(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    line.split(|c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c))
        .filter(|word| !word.is_empty())
}

fn parse(ptx: &str) -> Result<BTreeMap<&str, Item<'_>>> {
    let mut lines = ptx.lines().skip(1);
    if !lines.by_ref().take(HEADER.len()).eq(HEADER) {
        return Err(format!("the PTX must start with {HEADER:?}"));
    }
    let mut items = BTreeMap::new();
    while let Some(line) = lines.next() {
        let bare = line.trim_start_matches(".visible ");
        let unknown = || format!("PTX of an unknown form: {line}");
        if (bare.starts_with(".global ") || bare.starts_with(".const ")) && line.ends_with(';') {
            let name = line.split(['[', '=']).next().and_then(|start| words(start).next_back());
            items.insert(name.ok_or_else(unknown)?, Item { head: vec![line], body: None });
        } else if bare.starts_with(".func ") || bare.starts_with(".entry ") {
            let name = words(line).next_back().ok_or_else(unknown)?;
            let mut head = vec![line];
            let end = lines.find(|&line| {
                head.push(line);
                line == "{" || line.ends_with(';')
            });
            head.pop();
            // A declaration is skipped: the splicer writes its own.
            if end == Some("{") {
                let body = lines.by_ref().take_while(|&line| line != "}").collect();
                items.insert(name, Item { head, body: Some(body) });
            }
        } else {
            return Err(unknown());
        }
    }
    Ok(items)
}

/// The functions and tables that a snippet reaches, each checked.
fn needs<'a>(
    snippet: &str,
    item: &Item<'a>,
    support: &BTreeMap<&'a str, Item<'a>>,
) -> Result<BTreeSet<&'a str>> {
    let (mut needs, mut waiting) = (BTreeSet::new(), vec![(snippet, item)]);
    while let Some((name, item)) = waiting.pop() {
        for line in item.body.as_ref().unwrap_or(&item.head) {
            if let Some((_, fault)) = FORBIDDEN.iter().find(|(text, _)| line.contains(text)) {
                return Err(format!("{snippet} {fault}, in {name}: {}", line.trim()));
            }
            if may_be_contracted(line) {
                return Err(format!("{snippet} leaves rounding open, in {name}: {}", line.trim()));
            }
            for word in words(line) {
                if word.starts_with("snippet_") {
                    return Err(format!("{snippet} refers to the snippet {word}"));
                }
                if let Some((&name, item)) = support.get_key_value(word)
                    && needs.insert(name)
                {
                    waiting.push((name, item));
                }
            }
        }
    }
    Ok(needs)
}

/// `ptxas` may fuse a float multiplication and addition unless they name a rounding mode.
fn may_be_contracted(line: &str) -> bool {
    let opcode = line.split_whitespace().next().and_then(|opcode| opcode.split_once('.'));
    matches!(opcode, Some(("add" | "sub" | "mul" | "mad", "f32" | "f64")))
}

/// The widths in bits of the registers `%in0`, `%in1`, ... or `%out0`, ...
fn registers(name: &str, body: &[&str], prefix: &str) -> Result<Vec<u8>> {
    let mut widths = BTreeMap::new();
    for line in body {
        let Some((before, after)) = line.split_once(prefix) else { continue };
        let bits =
            before.trim().strip_prefix("mov.b").and_then(|rest| words(rest).next()?.parse().ok());
        let number = words(after).next().and_then(|number| number.parse::<usize>().ok());
        let (number, bits) =
            number.zip(bits).ok_or_else(|| format!("{name} has a bad register: {line}"))?;
        widths.insert(number, bits);
    }
    if !widths.keys().copied().eq(0..widths.len()) {
        return Err(format!("{name} skips one of its {prefix} registers"));
    }
    Ok(widths.into_values().collect())
}

fn snippet(name: &str, item: &Item<'_>, needs: &[usize]) -> Result<String> {
    let (Some(body), true) = (&item.body, item.head[0].ends_with("()")) else {
        return Err(format!("{name} must be a function without parameters"));
    };
    let (inputs, outputs) = (registers(name, body, "%in")?, registers(name, body, "%out")?);
    let is_instruction = |line: &&&str| line.ends_with(';') && !line.trim().starts_with(['.', '{']);
    let weight = body.iter().filter(is_instruction).count() - inputs.len() - outputs.len();
    let is_long = |line: &&&str| LONG.iter().any(|name| line.trim().starts_with(name));
    let cost = weight + LONG_COST * body.iter().filter(is_long).count();
    let mut text = mended(body);
    if item.head[0].contains(".entry") {
        let least = if name.starts_with("whole_") { 1 } else { 2 };
        let bodies = text.matches("//BODY").count().max(least);
        if (0..bodies).any(|number| text.matches(&format!("//BODY {number}")).count() != 1) {
            return Err(format!("the compiler merged or repeated a body of {name}"));
        }
    } else {
        // The body becomes a block inside a kernel, so returning means leaving that block.
        text = text.strip_suffix(" ret;\n").unwrap_or(&text).to_owned();
        if text.contains(" ret;") {
            text = text.replace(" ret;", " bra $L_end;") + "$L_end:\n";
        }
    }
    Ok(format!(
        "SnippetText {{ name: {name:?}, inputs: &{inputs:?}, outputs: &{outputs:?}, needs: &{needs:?}, \
         weight: {weight}, cost: {cost}, body: {text:?} }},\n"
    ))
}
