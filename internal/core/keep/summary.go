package keep

import "fmt"

// Summary keeps, of a mapping, what a shape lists of a shorter one that summarise makes of it. summarise
// must not change its argument, and must return a summary as it is. rule stands for it, as in [If].
func Summary(rule string, summarise func(map[string]any) map[string]any, shape Shape) Shape {
	return summary{rule, summarise, shape}
}

type summary struct {
	rule      string
	summarise func(map[string]any) map[string]any
	shape     Shape
}

func (s summary) GoString() string { return fmt.Sprintf("Summary(%q, %#v)", s.rule, s.shape) }

func (s summary) write(w *writer, value any) role {
	if members, ok := value.(map[string]any); ok {
		value = s.summarise(members)
	}
	return s.shape.write(w, value)
}
