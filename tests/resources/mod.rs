//! Resources: their arithmetic and their syntax.

mod algebra;
mod syntax;
