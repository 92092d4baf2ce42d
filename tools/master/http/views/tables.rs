//! The tables of the page at `/`, each with pages of its own.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::query::read_query;

const MAX_ROWS: usize = 100;

/// What the page's address asks for: a page of each table, by the table's id, and a row to explain in full.
pub(super) struct Wishes(BTreeMap<String, String>);

impl Wishes {
    pub(super) fn read(query: &str) -> Result<Self, String> {
        read_query(query).map(Self)
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// A section with a table. Only the rows that it shows are made, and `row` is told each one's place on the page.
    pub(super) fn table<Item, const COLUMNS: usize>(
        &self,
        (id, title): (&str, &str),
        columns: [&str; COLUMNS],
        items: &[Item],
        mut row: impl FnMut(&Item, usize) -> [Markup; COLUMNS],
    ) -> Markup {
        let pages = items.len().div_ceil(MAX_ROWS).max(1);
        // A table can shrink between two visits, so a page past its end is its last.
        let page = self
            .get(id)
            .and_then(|page| page.parse().ok())
            .unwrap_or(1)
            .clamp(1, pages);
        let shown = items.chunks(MAX_ROWS).nth(page - 1).unwrap_or_default();
        let link = |page: usize, text: &str| html! { " " a href={ "?" (id) "=" (page) "#" (id) } { (text) } };
        html! {
            section id=(id) {
                h2 {
                    (title) " "
                    small {
                        (items.len())
                        @if pages > 1 { ", of which " (shown.len()) " are shown: page " (page) " of " (pages) "." }
                        @if page > 1 { (link(page - 1, "Previous")) }
                        @if page < pages { (link(page + 1, "Next")) }
                    }
                }
                @if !shown.is_empty() {
                    table {
                        thead { tr { @for column in columns { th { (column) } } } }
                        tbody {
                            @for (place, item) in shown.iter().enumerate() {
                                // A narrow screen lists each cell under its column's name.
                                tr { @for (cell, name) in row(item, place).into_iter().zip(columns) { td data-name=(name) { (cell) } } }
                            }
                        }
                    }
                }
            }
        }
    }
}
