package script

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"github.com/walfeed/walfeed/schema/java"
)

// variables are the names that an expression can start from.
var variables = []string{"key", "value", "keySchema", "valueSchema", "topic", "header"}

// A function stands for an operator, method or variable. Its values are nil, bool, string, int64,
// float64, decimal, []any, a schema or its field, or one of the types in record.go.
type function func(arguments ...any) (any, error)

// A translator writes a tree as calls of functions. It keeps the first fault and goes on.
type translator struct {
	Dialect
	program     *Program
	comparisons map[int]string
	functions   []expr.Option
	names       int
	nodes       int
	err         error
}

func (t *translator) refuse(format string, args ...any) string {
	t.err = cmp.Or(t.err, fmt.Errorf(format, args...))
	return "nil"
}

func (t *translator) newName() string {
	t.names++
	return "n" + strconv.Itoa(t.names)
}

// call returns the text that calls f.
func (t *translator) call(f function, arguments ...string) string {
	name, program := t.newName(), t.program
	t.functions = append(t.functions, expr.Function(name, func(arguments ...any) (any, error) {
		result, err := f(arguments...)
		if err == nil {
			err = program.count(result)
		}
		program.failure = err
		return result, err
	}))
	return name + "(" + strings.Join(arguments, ", ") + ")"
}

func (t *translator) translateAll(nodes []ast.Node) []string {
	texts := make([]string, len(nodes))
	for i, node := range nodes {
		texts[i] = t.translate(node)
	}
	return texts
}

func (t *translator) translate(node ast.Node) string {
	// The parser repeats the middle of a < b < c, so each nesting of those doubles the work.
	if t.nodes++; t.nodes > maxNodes {
		return t.refuse("it has more than %d operands and operators: write a < b < c as two comparisons", maxNodes)
	}
	switch n := node.(type) {
	case *ast.NilNode, *ast.BoolNode:
		return n.String()
	case *ast.StringNode:
		return strconv.Quote(n.Value)
	case *ast.ArrayNode:
		return "[" + strings.Join(t.translateAll(n.Nodes), ", ") + "]"
	case *ast.ChainNode:
		return t.translate(n.Node)
	case *ast.IdentifierNode, *ast.MemberNode:
		return t.access(n)
	case *ast.CallNode:
		return t.invocation(n)
	case *ast.UnaryNode:
		return t.unary(n)
	case *ast.BinaryNode:
		return t.binary(n)
	case *ast.ConditionalNode:
		if n.Cond == n.Exp1 {
			return t.either(n.Cond, "%[2]s ? %[1]s : %[3]s", n.Exp2)
		}
		return fmt.Sprintf("(%s ? %s : %s)", t.truth(t.translate(n.Cond)), t.translate(n.Exp1), t.translate(n.Exp2))
	}
	return t.refuse("a slice or any other form but literals, fields, methods and operators is not supported")
}

func (t *translator) truth(operand string) string {
	return t.call(func(arguments ...any) (any, error) { return t.isTrue(arguments[0]), nil }, operand)
}

// either evaluates first once. The arguments of form are its value, its truth, and second.
func (t *translator) either(first ast.Node, form string, second ast.Node) string {
	name := t.newName()
	return fmt.Sprintf("(let %s = %s; %s)", name, t.translate(first), fmt.Sprintf(form, name, t.truth(name), t.translate(second)))
}

func (t *translator) unary(n *ast.UnaryNode) string {
	operand := t.translate(n.Node)
	if n.Operator == "!" || n.Operator == "not" {
		return "(!" + t.truth(operand) + ")"
	}
	return t.call(func(arguments ...any) (any, error) { return t.calculate(n.Operator[0], int64(0), arguments[0]) }, operand)
}

func (t *translator) binary(n *ast.BinaryNode) string {
	operator := cmp.Or(t.comparisons[n.Location().From], n.Operator)
	switch {
	case operator == "||" && t.JavaScript:
		return t.either(n.Left, "%[2]s ? %[1]s : %[3]s", n.Right)
	case operator == "&&" && t.JavaScript:
		return t.either(n.Left, "%[2]s ? %[3]s : %[1]s", n.Right)
	case operator == "||" || operator == "&&":
		return fmt.Sprintf("(%s %s %s)", t.truth(t.translate(n.Left)), operator, t.truth(t.translate(n.Right)))
	case operator == "??":
		return fmt.Sprintf("(%s ?? %s)", t.translate(n.Left), t.translate(n.Right))
	case operator == "==~" || operator == "=~":
		return t.call(t.matcher(n.Right, operator == "=~"), t.translate(n.Left))
	}
	apply := t.operator(operator)
	if apply == nil {
		return t.refuse("the operator %s is not supported", operator)
	}
	return t.call(func(arguments ...any) (any, error) { return apply(arguments[0], arguments[1]) }, t.translate(n.Left), t.translate(n.Right))
}

// literal returns the text in a call of one of the names that stand for literals.
func literal(node ast.Node, kind string) (text string, ok bool) {
	if call, isCall := node.(*ast.CallNode); isCall && len(call.Arguments) == 1 {
		if name, isName := call.Callee.(*ast.IdentifierNode); isName && name.Value == kind {
			return stringLiteral(call.Arguments[0])
		}
	}
	return "", false
}

func stringLiteral(node ast.Node) (text string, ok bool) {
	if s, isString := node.(*ast.StringNode); isString {
		return s.Value, true
	}
	return "", false
}

// pattern compiles a regular expression, which must be a literal. It returns nil if it has been refused.
func (t *translator) pattern(node ast.Node) *java.Regexp {
	text, ok := stringLiteral(node)
	if !ok {
		text, ok = literal(node, regexLiteral)
	}
	if !ok {
		t.refuse("a regular expression must be a literal")
		return nil
	}
	compiled, err := java.Compile(text)
	t.err = cmp.Or(t.err, err)
	return compiled
}

// matcher returns the function that tests the whole of a value's text, or with anywhere any part of it.
func (t *translator) matcher(pattern ast.Node, anywhere bool) function {
	compiled, test := t.pattern(pattern), (*java.Regexp).Test
	if anywhere {
		test = (*java.Regexp).Find
	}
	return func(arguments ...any) (any, error) {
		if arguments[0] == nil {
			return false, nil
		}
		return test(compiled, t.text(arguments[0]))
	}
}
