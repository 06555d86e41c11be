package flow_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// counter counts from 1 without end.
type counter struct {
	reached int
	ended   bool
}

func (c *counter) count(context.Context) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for c.reached = 1; yield(c.reached, nil); {
			c.reached++
		}
		c.ended = true
	}
}

func collect(q *flow.Queue[int]) (values []int, errs []error) {
	for value, err := range q.All {
		if err != nil {
			errs = append(errs, err)
		} else {
			values = append(values, value)
		}
	}
	return values, errs
}

func TestASequenceRunsAheadAsFarAsItMayAndNoLongerThanItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter)
		q := flow.Ahead(t.Context(), 3, c.count)
		synctest.Wait()
		if c.reached != 4 || c.ended {
			t.Errorf("with three items queued and one waiting, the counter is %+v", c)
		}
		q.Stop()
		if !c.ended {
			t.Error("the sequence outlived its queue")
		}
	})
}

func TestAnErrorComesAfterTheValuesBeforeIt(t *testing.T) {
	tooMany := errors.New("too many")
	q := flow.Ahead(t.Context(), 1, func(ctx context.Context) iter.Seq2[int, error] {
		return flow.Map(new(counter).count(ctx), func(n int) (int, error) {
			if n > 3 {
				return 0, tooMany
			}
			return 10 * n, nil
		})
	})
	defer q.Stop()
	if values, errs := collect(q); !slices.Equal(values, []int{10, 20, 30}) || !slices.Equal(errs, []error{tooMany}) {
		t.Errorf("got %v and %v", values, errs)
	}
}

func TestASequenceThatIsCutShortDoesNotPassForWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		q, interrupted := flow.Ahead(ctx, 2, new(counter).count), errors.New("interrupted")
		defer q.Stop()
		synctest.Wait()
		cancel(interrupted)
		synctest.Wait()
		if values, errs := collect(q); !slices.Equal(values, []int{1, 2}) || !slices.Equal(errs, []error{interrupted}) {
			t.Errorf("got %v and %v", values, errs)
		}
	})
}

func TestAReturnedErrorEndsASequence(t *testing.T) {
	t.Parallel()
	for _, end := range []error{nil, errors.New("broken")} {
		var got []flow.Item[int]
		for value, err := range flow.Fallible(func(yield func(int, error) bool) error {
			yield(1, nil)
			return end
		}) {
			got = append(got, flow.Item[int]{Value: value, Err: err})
		}
		want := []flow.Item[int]{{Value: 1}}
		if end != nil {
			want = append(want, flow.Item[int]{Err: end})
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
