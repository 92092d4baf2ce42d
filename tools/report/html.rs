//! Pieces of HTML. All text goes through [`escape`], so that a name from a file stays text.

use crate::table::{Table, printable};

pub(super) fn escape(text: &str) -> String {
    let swaps = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    swaps
        .iter()
        .fold(printable(text), |text, (from, to)| text.replace(*from, to))
}

pub(super) fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}

pub(super) fn group(class: &str, html: impl IntoIterator<Item = String>) -> String {
    format!("<div class=\"{class}\">{}</div>\n", String::from_iter(html))
}

/// Each cell carries its column's name, by which a narrow screen lists a wide table row by row.
pub(super) fn table(table: &Table) -> String {
    let header: String = table
        .header
        .iter()
        .map(|cell| element("th", cell))
        .collect();
    let row = |cells: &Vec<String>| {
        let cell = |(text, name): (&String, &String)| {
            format!("<td data-name=\"{}\">{}</td>", escape(name), escape(text))
        };
        format!(
            "<tr>{}</tr>",
            String::from_iter(cells.iter().zip(&table.header).map(cell))
        )
    };
    let body: String = table.rows.iter().map(row).collect();
    let class = if table.header.len() > 4 {
        "table wide"
    } else {
        "table"
    };
    group(class, [format!("<table><tr>{header}</tr>{body}</table>")])
}

pub(super) fn paragraphs(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| element("p", &line)).collect()
}
