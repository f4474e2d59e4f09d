// Package script runs the one-line Groovy and JavaScript expressions of Debezium's scripting transforms.
//
// The text is respelled for the parser of expr-lang/expr. Each operator and method in the tree then
// becomes a call of a function with the original language's rules, and expr's machine runs the result.
// Whatever has no such function is refused when it is compiled.
package script

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/walfeed/walfeed/envelope"
)

// MaxLength is the most bytes that an expression may have.
const MaxLength = 16 << 10

const (
	// maxNodes is more than an expression of MaxLength has, unless the parser repeats parts of it.
	maxNodes = 2 * MaxLength
	// maxTextBytes bounds the sum of the strings that one run reads and makes.
	maxTextBytes = 128 << 20
)

// Dialect says how an expression is read.
type Dialect struct {
	JavaScript bool // else Groovy
	// ReplaceNull reads a null field as its schema's default.
	ReplaceNull bool
}

// Program is a compiled expression. It belongs to one goroutine.
type Program struct {
	code      *vm.Program
	machine   vm.VM
	record    *envelope.Record
	textBytes int   // in this run
	failure   error // of a function; the machine's own errors quote the rewritten text
}

// Compile prepares an expression, or says what in it cannot be run.
func Compile(source string, dialect Dialect) (*Program, error) {
	program, err := compile(source, dialect)
	if located, ok := errors.AsType[*file.Error](err); ok {
		err = errors.New(located.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("walfeed cannot run this expression: %w (docs/transforms.md lists what it can)", err)
	}
	return program, nil
}

func compile(source string, dialect Dialect) (*Program, error) {
	if len(source) > MaxLength {
		return nil, fmt.Errorf("it is longer than %d bytes", MaxLength)
	}
	spelled, err := respell(source, dialect)
	if err != nil {
		return nil, err
	}
	tree, err := parser.Parse(string(spelled.text))
	if err != nil {
		return nil, err
	}
	t := &translator{Dialect: dialect, program: new(Program), comparisons: spelled.comparisons}
	calls := t.translate(tree.Node)
	if t.err != nil {
		return nil, t.err
	}
	t.program.code, err = expr.Compile(calls, append(t.functions, expr.MaxNodes(0))...)
	return t.program, err
}

// count stops a run whose strings take too much memory.
func (p *Program) count(result any) error {
	text, _ := result.(string)
	if p.textBytes += len(text); p.textBytes > maxTextBytes {
		return fmt.Errorf("the strings that it reads and makes come to more than %d MiB", maxTextBytes>>20)
	}
	return nil
}

// Run returns what the expression comes to for r. Null is nil, and a boolean and a string are Go's.
// An error never holds a value of the record.
func (p *Program) Run(r *envelope.Record) (any, error) {
	p.record, p.textBytes, p.failure = r, 0, nil
	result, err := p.machine.Run(p.code, nil)
	if err != nil {
		return nil, cmp.Or(p.failure, errors.New("the expression cannot be evaluated"))
	}
	return result, nil
}
