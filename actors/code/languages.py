"""What each language calls a definition, a call and an import, as tree-sitter queries.

A definition is captured under its kind, with its `@name` and perhaps its `@owner` and `@body`. A `@scope` only lends
its name to the definitions inside it. Any change here changes what is stored: raise `store.FORMAT`.
"""

from typing import NamedTuple


class Language(NamedTuple):
    family: str  # calls are matched only within one
    grammar: str  # module:function
    query: str
    typed: str  # finds a `variable` that is declared with a `type`
    driver: str  # git's name for the rule that finds a hunk's function


_ANNOTATED = r"""\b(?P<variable>\w+)\??: ["&]?(?:'\w+ )?(?:mut )?(?P<type>(?:\w+(?:\.|::))?[A-Z]\w*)"""

_PYTHON = """
(function_definition name: (_) @name body: (_) @body) @function
(class_definition name: (_) @name superclasses: (_)? @bases body: (_) @body) @class
(module (expression_statement (assignment left: (identifier) @name) @constant))
(call function: (identifier) @call)
(call function: (attribute object: (_) @receiver attribute: (_) @call))
(decorator (identifier) @call)
[(import_statement) (import_from_statement)] @import
"""
_GO = """
(function_declaration name: (_) @name body: (_)? @body) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name
    body: (_)? @body) @function
(method_elem name: (_) @name) @function
[(type_spec name: (_) @name) (type_alias name: (_) @name)] @class
[(const_spec . name: (_) @name) (var_spec . name: (_) @name)] @constant
(call_expression function: (identifier) @call)
(call_expression function: (selector_expression operand: (_) @receiver field: (_) @call))
(call_expression function: (index_expression
    operand: [(identifier) @call (selector_expression operand: (identifier) @receiver field: (_) @call)]))
(type_conversion_expression type: (generic_type
    type: [(type_identifier) @call (qualified_type package: (_) @receiver name: (_) @call)]))
(composite_literal type: [(type_identifier) @call (qualified_type package: (_) @receiver name: (_) @call)])
(import_spec) @import
"""
_LAMBDA = """[(arrow_function body: (_) @body) (function_expression body: (_) @body)
    (generator_function body: (_) @body)]"""
_CLASS = "(class (class_heritage)? @bases body: (_) @body)"
_SCRIPT = f"""
(function_declaration name: (_) @name body: (_) @body) @function
(generator_function_declaration name: (_) @name body: (_) @body) @function
(method_definition name: (_) @name body: (_) @body) @function
(variable_declarator name: (identifier) @name value: {_LAMBDA}) @function
(pair key: (property_identifier) @name value: {_LAMBDA}) @function
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: {_LAMBDA}) @function
(class_declaration name: (_) @name (class_heritage)? @bases body: (_) @body) @class
(export_statement "default" @name value: {_LAMBDA} @function)
(export_statement "default" @name value: (call_expression arguments: (arguments . {_LAMBDA})) @function)
(export_statement "default" @name value: {_CLASS} @class)
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: {_CLASS}) @class
(program (lexical_declaration (variable_declarator name: (identifier) @name) @constant))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @constant))
(call_expression function: (identifier) @_runner arguments: (arguments . (string (string_fragment) @name) {_LAMBDA})
    (#any-of? @_runner "it" "test")) @test
(call_expression function: (identifier) @call)
(call_expression function: (member_expression object: (_) @receiver property: (_) @call))
(new_expression constructor: [(identifier) @call (member_expression object: (_) @receiver property: (_) @call)])
[(import_statement) (export_statement source: (_)) (export_statement (export_clause) !source)
    (export_statement "default")] @import
(call_expression function: (_) @_loader arguments: (arguments . (string)) (#any-of? @_loader "require" "import"))
    @import
"""
_JSX = """
(jsx_opening_element name: (identifier) @call)
(jsx_self_closing_element name: (identifier) @call)
"""
_JAVASCRIPT = f"{_SCRIPT} {_JSX} (field_definition property: (_) @name value: {_LAMBDA}) @function"
_TYPESCRIPT = f"""{_SCRIPT}
(public_field_definition name: (_) @name value: {_LAMBDA}) @function
(abstract_class_declaration name: (_) @name (class_heritage)? @bases body: (_) @body) @class
(interface_declaration name: (_) @name body: (_) @body) @class
(enum_declaration name: (_) @name body: (_) @body) @class
(type_alias_declaration name: (_) @name) @class
"""
_RUST_CALLEE = """[(identifier) @call (scoped_identifier path: (_) @receiver name: (_) @call)
    (field_expression value: (_) @receiver field: (_) @call)]"""
_RUST = f"""
(function_item name: (_) @name body: (_) @body) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
[(struct_item name: (_) @name) (enum_item name: (_) @name) (union_item name: (_) @name) (type_item name: (_) @name)
    (trait_item name: (_) @name)] @class
[(const_item name: (_) @name) (static_item name: (_) @name)] @constant
(impl_item type: (_) @name) @scope
(mod_item name: (_) @name body: (_) (#any-of? @name "test" "tests")) @tests
(call_expression function: {_RUST_CALLEE})
(generic_function function: {_RUST_CALLEE})
(struct_expression name: (type_identifier) @call)
(macro_invocation macro: (identifier) @call)
(macro_invocation (token_tree) @tokens)
(use_declaration argument: (_) @import)
"""
_JAVA = """
(method_declaration name: (_) @name body: (_)? @body) @function
(constructor_declaration name: (_) @name body: (_) @body) @function
(class_declaration name: (_) @name superclass: (_)? @bases body: (_) @body) @class
(interface_declaration name: (_) @name body: (_) @body) @class
(enum_declaration name: (_) @name body: (_) @body) @class
(record_declaration name: (_) @name body: (_) @body) @class
(enum_constant name: (_) @name body: (_) @body) @class
(method_invocation !object name: (_) @call)
(method_invocation object: (_) @receiver name: (_) @call)
(method_reference . (_) @receiver (identifier) @call .)
(object_creation_expression type: [(type_identifier) @call (generic_type . (type_identifier) @call)])
(import_declaration) @import
"""
_C = """
(function_definition declarator: (_) @declarator body: (_) @body) @function
(preproc_function_def name: (_) @name) @function
(preproc_def name: (_) @name value: (_)) @constant
[(struct_specifier name: (_) @name body: (_) @body) (enum_specifier name: (_) @name body: (_) @body)
    (union_specifier name: (_) @name body: (_) @body)] @class
(type_definition declarator: (type_identifier) @name) @class
(call_expression function: (identifier) @call)
(preproc_include path: (_) @import)
"""

_GO_TYPED = r"[(,]\s*(?P<variable>\w+) \*?(?P<type>(?:\w+\.)?\w+)(?:\[[\w, ]*\])?(?=[,)])"
_JAVA_TYPED = r"\b(?P<type>[A-Z]\w*)(?:<[^;=()\n]{0,80}>)? (?P<variable>[a-z]\w*) ?(?=[=,;:)])"
_javascript = Language("script", "tree_sitter_javascript:language", _JAVASCRIPT, _ANNOTATED, "script")
_typescript = Language("script", "tree_sitter_typescript:language_typescript", _TYPESCRIPT, _ANNOTATED, "script")

LANGUAGES = {
    ".py": Language("python", "tree_sitter_python:language", _PYTHON, _ANNOTATED, "python"),
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], _javascript),
    **dict.fromkeys([".ts", ".mts", ".cts"], _typescript),
    **dict.fromkeys([".c", ".h"], Language("c", "tree_sitter_c:language", _C, "(?!)", "cpp")),
    ".tsx": _typescript._replace(grammar="tree_sitter_typescript:language_tsx", query=_TYPESCRIPT + _JSX),
    ".go": Language("go", "tree_sitter_go:language", _GO, _GO_TYPED, "golang"),
    ".rs": Language("rust", "tree_sitter_rust:language", _RUST, _ANNOTATED, "rust"),
    ".java": Language("java", "tree_sitter_java:language", _JAVA, _JAVA_TYPED, "java"),
}
SELF, SUPER, UNKNOWN = "self", "super()", "?"  # as the receiver of a call
DEFAULT = "default"  # as the name that a script imports or exports
EXPORTS = "exports"  # as the name of what is assigned to `module.exports`
GO_MODULE = "go.mod"  # stored too, as it says which import paths are the repository's own


def language_of(path: str) -> Language | None:
    return LANGUAGES.get(path[path.rfind(".") :].lower())
