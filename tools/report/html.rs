//! Pieces of HTML that several parts of the page share.

use maud::{Markup, Render, html};

use crate::table::Table;

pub(super) fn charts(figures: Vec<Markup>) -> Markup {
    html! {
        div.charts { @for figure in figures { (figure) } }
    }
}

/// Each cell carries its column's name, by which a narrow screen lists a wide table row by row.
pub(super) fn table(table: &Table) -> Markup {
    html! {
        div.table.wide[table.header.len() > 4] {
            table {
                tr { @for name in &table.header { th { (name) } } }
                @for row in &table.rows {
                    tr {
                        @for (text, name) in row.iter().zip(&table.header) {
                            td data-name=(name) { (text) }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn paragraphs(lines: impl IntoIterator<Item = impl Render>) -> Markup {
    html! {
        @for line in lines { p { (line) } }
    }
}
