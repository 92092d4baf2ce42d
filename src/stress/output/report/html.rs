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

pub(super) fn table(table: &Table) -> String {
    let row = |tag, cells: &[String]| {
        format!(
            "<tr>{}</tr>",
            String::from_iter(cells.iter().map(|cell| element(tag, cell)))
        )
    };
    let body: String = table.rows.iter().map(|cells| row("td", cells)).collect();
    let class = if table.header.len() > 4 {
        "table wide"
    } else {
        "table"
    };
    group(
        class,
        [format!("<table>{}{body}</table>", row("th", &table.header))],
    )
}
