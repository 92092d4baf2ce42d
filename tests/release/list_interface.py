"""Lists a release's public interface as Rust that compiles only while all of it remains.

Each line uses one item as a caller may: it calls a function with its exact types, names a type's
traits, or builds and matches a variant. Checking the list takes only a stable compiler. Writing
one takes rustdoc's JSON (format 57, from Rust 1.95), in a checkout of the release:

    RUSTC_BOOTSTRAP=1 cargo rustdoc --lib --all-features -- -Z unstable-options --output-format json
    python3 tests/release/list_interface.py target/doc/apportion.json
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Stable code cannot name these, and `Drop` means nothing as a bound.
SKIPPED_TRAITS = {"Freeze", "UnsafeUnpin", "StructuralPartialEq", "Drop"}


def joined(parts: Iterable[str], before: str = "", after: str = "") -> str:
    text = ", ".join(parts)
    return before + text + after if text else ""


def is_exhaustive(item: Json) -> bool:
    return "non_exhaustive" not in item["attrs"]


class Syntax:
    """Writes rustdoc's types as Rust."""

    def __init__(self, names: dict[int, str]) -> None:
        self.names = names

    def path(self, path: Json) -> str:
        given = path["args"] or {"angle_bracketed": {"args": [], "constraints": []}}
        if call := given.get("parenthesized"):
            inputs = joined(map(self.type, call["inputs"]))
            return f"{self.names[path['id']]}({inputs}){self.output(call['output'])}"
        angled = given["angle_bracketed"]
        args = [arg.get("lifetime") or self.type(arg["type"]) for arg in angled["args"]]
        for each in angled["constraints"]:
            args.append(f"{each['name']} = {self.type(each['binding']['equality']['type'])}")
        return self.names[path["id"]] + joined(args, "<", ">")

    def output(self, output: Json | None) -> str:
        return f" -> {self.type(output)}" if output else ""

    def bounds(self, bounds: list[Json]) -> str:
        def write(bound: Json) -> str:
            if "use" in bound:
                return f"use<{joined(name for arg in bound['use'] for name in arg.values())}>"
            return bound.get("outlives") or self.path(bound["trait_bound"]["trait"])

        return " + ".join(map(write, bounds))

    def type(self, given: Json) -> str:
        match next(iter(given.items())):
            case "primitive" | "generic", name:
                return str(name)
            case "resolved_path", path:
                return self.path(path)
            case "borrowed_ref", to:
                lifetime = f"{to['lifetime']} " if to["lifetime"] else ""
                return f"&{lifetime}{'mut ' * to['is_mutable']}{self.type(to['type'])}"
            case "tuple", items:
                return f"({joined(map(self.type, items))})"
            case "slice", item:
                return f"[{self.type(item)}]"
            case "array", array:
                return f"[{self.type(array['type'])}; {array['len']}]"
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", dynamic:
                return "dyn " + " + ".join(self.path(each["trait"]) for each in dynamic["traits"])
            case "qualified_path", path:
                return f"{self.type(path['self_type'])}::{path['name']}"
        raise ValueError(f"a type that is not handled: {given}")

    def parameters(self, generics: Json) -> list[str]:
        assert not generics["where_predicates"], generics
        written = []
        for each in generics["params"]:
            kind = each["kind"].get("type")
            if not kind:
                written.append(each["name"])
            elif not kind["is_synthetic"]:
                written.append(f"{each['name']}: {self.bounds(kind['bounds'])}")
        return written


class Listing:
    def __init__(self, docs: Json) -> None:
        self.items = {int(key): item for key, item in docs["index"].items()}
        self.public = sorted(self.walk(self.items[docs["root"]], "apportion"))
        names = {int(key): self.foreign(each["path"]) for key, each in docs["paths"].items()}
        self.syntax = Syntax(names | {key: path for path, key in self.public})

    @staticmethod
    def foreign(path: list[str]) -> str:
        """Rustdoc gives the private module that defines a name."""
        if path[0] == "serde_core":
            return f"serde::{path[-1]}"
        return "::".join(["std", *path[1:-1][:1], path[-1]])

    def walk(self, module: Json, path: str) -> Iterator[tuple[str, int]]:
        for key in module["inner"]["module"]["items"]:
            item = self.items[key]
            use = item["inner"].get("use")
            name = use["name"] if use else item["name"]
            item = self.items[use["id"]] if use else item
            if "module" not in item["inner"]:
                yield f"{path}::{name}", item["id"]
            else:
                yield from self.walk(item, path if use and use["is_glob"] else f"{path}::{name}")

    def lines(self) -> Iterator[str]:
        for path, key in self.public:
            item = self.items[key]
            match next(iter(item["inner"].items())):
                case "constant", constant:
                    yield f"const _: {self.syntax.type(constant['type'])} = {path};"
                case "function", function:
                    yield self.function(path, function, None)
                case "struct", struct:
                    yield from self.struct(path, item)
                    yield from self.impls(struct["impls"])
                case "enum", enum:
                    yield from self.enum(path, item)
                    yield from self.impls(enum["impls"])
                case kind, _:
                    raise ValueError(f"{path} is a {kind}, which is not handled")

    def function(self, path: str, function: Json, impl: Json | None) -> str:
        syntax, signature, header = self.syntax, function["sig"], function["header"]
        parameters = syntax.parameters(function["generics"])
        inputs = [syntax.type(each) for _, each in signature["inputs"]]
        output = syntax.output(signature["output"])
        # Only a method lends its receiver's lifetime to the result without naming it.
        if inputs[:1] in (["&Self"], ["&mut Self"]) and re.search(r"&(?!')|'_", output):
            inputs[0] = inputs[0].replace("&", "&'s ")
            output = re.sub(r"&(?!')", "&'s ", output).replace("'_", "'s")
            parameters.insert(0, "'s")
        if impl:
            parameters = syntax.parameters(impl["generics"]) + parameters
        names = [f"p{at}" for at in range(len(inputs))]
        declared = joined(f"{name}: {kind}" for name, kind in zip(names, inputs))
        line = (
            f"{'const ' * header['is_const']}{'async ' * header['is_async']}"
            f"fn f{joined(parameters, '<', '>')}({declared}){output} "
            f"{{ {path}({joined(names)}){'.await' * header['is_async']} }}"
        )
        return re.sub(r"\bSelf\b", syntax.type(impl["for"]), line) if impl else line

    def impls(self, keys: list[int]) -> Iterator[str]:
        traits: dict[tuple[str, str], list[str]] = {}
        for impl in (self.items[key]["inner"]["impl"] for key in keys):
            members = [self.items[key] for key in impl["items"] if key in self.items]
            if impl["blanket_impl"] or impl["is_negative"]:
                continue
            if not impl["trait"]:
                yield from (self.member(impl, member) for member in members)
            elif (bound := self.bound(impl["trait"], members)).split("::")[-1] not in SKIPPED_TRAITS:
                parameters = joined(self.syntax.parameters(impl["generics"]), "<", ">")
                traits.setdefault((parameters, self.syntax.type(impl["for"])), []).append(bound)
        for (parameters, owner), bounds in traits.items():
            # A trait with arguments may be there twice, with other associated types.
            plain = " + ".join(bound for bound in bounds if "<" not in bound)
            for each in filter(None, [plain, *(bound for bound in bounds if "<" in bound)]):
                line = f"fn f{parameters}(it: {owner}) -> impl {each} {{ it }}"
                yield re.sub(r"&(?!')", "&'static ", line).replace("'_", "'static")

    def bound(self, trait: Json, members: list[Json]) -> str:
        name, _, given = self.syntax.path(trait).partition("<")
        args = [given[:-1]] if given else []
        for member in members:
            if associated := member["inner"].get("assoc_type"):
                args.append(f"{member['name']} = {self.syntax.type(associated['type'])}")
        return name + joined(args, "<", ">")

    def member(self, impl: Json, member: Json) -> str:
        owner = self.syntax.names[impl["for"]["resolved_path"]["id"]]
        path = f"{owner}::{member['name']}"
        if constant := member["inner"].get("assoc_const"):
            return f"const _: {self.syntax.type(constant['type']).replace('Self', owner)} = {path};"
        return self.function(path, member["inner"]["function"], impl)

    def fields(self, owner: str, path: str, keys: list[int | None], is_whole: bool) -> str:
        """Takes the fields out with their types. If they are all there is, it builds from them."""
        fields = [self.items[key] for key in keys if key is not None]
        pattern = "".join(f"{each['name']}: p{at}, " for at, each in enumerate(fields))
        types = [self.syntax.type(each["inner"]["struct_field"]) for each in fields]
        uses = "".join(f"let _: &{kind} = &p{at}; " for at, kind in enumerate(types))
        rebuilt = f"let _ = {path} {{ {pattern}}}; " * is_whole
        return f"fn f(it: {owner}) {{ if let {path} {{ {pattern}.. }} = it {{ {uses}{rebuilt}}} }}"

    def struct(self, path: str, item: Json) -> Iterator[str]:
        kind = item["inner"]["struct"]["kind"]
        if kind == "unit":
            yield f"const _: {path} = {path};" if is_exhaustive(item) else f"use {path};"
            return
        keys = kind["tuple"] if "tuple" in kind else kind["plain"]["fields"]
        has_private = None in keys or kind.get("plain", {}).get("has_stripped_fields")
        if any(key is not None for key in keys):
            yield self.fields(path, path, keys, is_exhaustive(item) and not has_private)

    def enum(self, path: str, item: Json) -> Iterator[str]:
        variants = [self.items[key] for key in item["inner"]["enum"]["variants"]]
        kinds = [each["inner"]["variant"]["kind"] for each in variants]
        names = [f"{path}::{each['name']}" for each in variants]
        for number, (variant, kind, name) in enumerate(zip(variants, kinds, names)):
            if all(each == "plain" for each in kinds):
                yield f"const _: () = assert!({name} as usize == {number});"
            elif kind == "plain" and is_exhaustive(variant):
                yield f"fn f() -> {path} {{ {name} }}"
            else:
                keys = [] if kind == "plain" else kind.get("tuple") or kind["struct"]["fields"]
                yield self.fields(path, name, keys, is_exhaustive(variant))
        if is_exhaustive(item):
            arms = " | ".join(f"{name} {{ .. }}" for name in names)
            yield f"fn f(it: {path}) {{ match it {{ {arms} => {{}} }} }}"


def main() -> None:
    print("// Written by list_interface.py. Never edit it: change the code until it compiles.")
    for number, line in enumerate(Listing(json.loads(Path(sys.argv[1]).read_text())).lines()):
        print(re.sub(r"\bfn f\b", f"fn f{number}", line))


if __name__ == "__main__":
    main()
