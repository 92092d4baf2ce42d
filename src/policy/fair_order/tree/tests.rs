use super::*;

fn cpus(amount: i128) -> Amounts {
    Amounts::from_inline([amount * 1000, 0, 0, 0])
}

/// Each member is a role, a framework, its cpus out of 10 and its grants so far.
fn tree_of(members: &[(&str, &str, i128, u64)]) -> Tree {
    let mut tree = Tree::new();
    for (index, &(role, framework, held, grants)) in (0..).zip(members) {
        let node = tree.join(&role.parse().unwrap(), framework, MemberIndex(index));
        tree.set_wants_offers(node, true);
        tree.add(node, &cpus(held), &cpus(held), Sign::Plus);
        tree.count_grants(node, grants);
    }
    tree
}

fn members_in_order(tree: &mut Tree) -> Vec<u32> {
    fn below(tree: &Tree, node: NodeIndex) -> Vec<u32> {
        let children = tree
            .order(node)
            .iter()
            .flat_map(|key| below(tree, key.node));
        tree.member(node)
            .map(|member| member.0)
            .into_iter()
            .chain(children)
            .collect()
    }
    tree.refresh(Denominators::new(&cpus(10), &Default::default()));
    below(tree, ROOT)
}

#[test]
fn ties_in_share_go_to_fewer_grants_and_then_to_the_lower_name() {
    let members = [
        ("r", "f1", 2, 0),
        ("r", "f0", 1, 2),
        ("r", "f2", 1, 1),
        ("r", "f10", 1, 1),
    ];
    assert_eq!(members_in_order(&mut tree_of(&members)), [3, 2, 1, 0]);
}

#[test]
fn a_low_share_matters_only_among_siblings() {
    let members = [("a", "f", 3, 0), ("a/b", "f", 2, 0), ("c", "f", 4, 0)];
    assert_eq!(members_in_order(&mut tree_of(&members)), [2, 1, 0]);
}

#[test]
fn a_weight_takes_effect_on_a_role_without_members_and_shares_compare_as_floats() {
    let mut tree = tree_of(&[("a", "f", 1, 0), ("b/c", "f", 3, 0)]);
    assert_eq!(members_in_order(&mut tree), [0, 1]);
    tree.set_weight(&"b".parse().unwrap(), 3.0);
    assert_eq!(members_in_order(&mut tree), [1, 0]);
}

#[test]
fn an_own_leaf_starts_from_the_count_of_its_role_only_if_that_was_a_leaf() {
    let was_leaf = [("a", "f", 0, 3), ("a/b", "f", 0, 2)];
    assert_eq!(members_in_order(&mut tree_of(&was_leaf)), [1, 0]);
    let was_inner = [("a/b", "f", 0, 2), ("a", "f", 0, 1)];
    assert_eq!(members_in_order(&mut tree_of(&was_inner)), [1, 0]);
}
