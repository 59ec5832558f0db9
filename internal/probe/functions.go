package probe

import (
	"math"
	"reflect"
	"strings"
	"sync"

	"github.com/Masterminds/sprig/v3"
)

var sprigFunctions = sync.OnceValue(sprig.GenericFuncMap)

// original returns the function that both Helms give templates under a name.
func original[F any](name string) F { return sprigFunctions()[name].(F) }

// checkCount refuses to count from start to stop if that takes too many steps,
// or if the last step would overflow and so never end.
func (m *Meter) checkCount(name string, start, stop, step int) error {
	from, to, by := float64(start), float64(stop), float64(step)
	if count := (to - from) / by; step != 0 && (count > maxCount || count >= 0 && math.Abs(to)+math.Abs(by) >= math.MaxInt64) {
		return m.exceed([]int{start, stop}, "%s would count past %d", name, maxCount)
	}
	return nil
}

// direction is the step that sprig takes when it is given none.
func direction(start, stop int) int {
	if stop < start {
		return -1
	}
	return 1
}

// Until is the function of that name, within the limits. So are the methods below.
func (m *Meter) Until(count int) ([]int, error) {
	if err := m.checkCount("until", 0, count, direction(0, count)); err != nil {
		return nil, err
	}
	return original[func(int) []int]("until")(count), nil
}

// UntilStep is untilStep.
func (m *Meter) UntilStep(start, stop, step int) ([]int, error) {
	if err := m.checkCount("untilStep", start, stop, step); err != nil {
		return nil, err
	}
	return original[func(int, int, int) []int]("untilStep")(start, stop, step), nil
}

// Seq is seq, which takes END, START END or START STEP END.
func (m *Meter) Seq(args ...int) (string, error) {
	var err error
	switch len(args) {
	case 1:
		err = m.checkCount("seq", 1, args[0], direction(1, args[0]))
	case 2:
		err = m.checkCount("seq", args[0], args[1], direction(args[0], args[1]))
	case 3:
		err = m.checkCount("seq", args[0], args[2], args[1])
	}
	if err != nil {
		return "", err
	}
	return original[func(...int) string]("seq")(args...), nil
}

// Repeat is repeat.
func (m *Meter) Repeat(count int, text string) (string, error) {
	if err := m.checkSize("the result of repeat", float64(count)*float64(len(text)), count); err != nil {
		return "", err
	}
	return strings.Repeat(text, count), m.print(count * len(text))
}

// Indent is indent.
func (m *Meter) Indent(spaces int, text string) (string, error) {
	if err := m.checkSize("the indentation", float64(spaces)*float64(strings.Count(text, "\n")+1), spaces); err != nil {
		return "", err
	}
	return original[func(int, string) string]("indent")(spaces, text), nil
}

// Nindent is nindent.
func (m *Meter) Nindent(spaces int, text string) (string, error) {
	text, err := m.Indent(spaces, text)
	return "\n" + text, err
}

// Replace is replace.
func (m *Meter) Replace(old, replacement, text string) (string, error) {
	if err := m.checkSize("the result of replace", float64(strings.Count(text, old))*float64(len(replacement))); err != nil {
		return "", err
	}
	return strings.ReplaceAll(text, old, replacement), nil
}

// Join is join.
func (m *Meter) Join(separator string, list any) (string, error) {
	if err := m.checkSize("the result of join", float64(sizeOf(reflect.ValueOf(list))/itemSize)*float64(len(separator))); err != nil {
		return "", err
	}
	return original[func(string, any) string]("join")(separator, list), nil
}

// Random is randAlpha, randAlphaNum, randAscii or randNumeric.
func (m *Meter) Random(name string, count int) (string, error) {
	if err := m.checkCount(name, 0, count, 1); err != nil {
		return "", err
	}
	return original[func(int) string](name)(count), nil
}

// RandBytes is randBytes.
func (m *Meter) RandBytes(count int) (string, error) {
	if err := m.checkCount("randBytes", 0, count, 1); err != nil {
		return "", err
	}
	return original[func(int) (string, error)]("randBytes")(count)
}
