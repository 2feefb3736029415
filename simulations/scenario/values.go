package scenario

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

// oneLine reads text that goes into tables, where a control character would break out of its cell.
func oneLine(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("the text holds a control character")
	}
	return text, nil
}

func oneOf(what string, names []string) func(string) (string, error) {
	return func(text string) (string, error) {
		if len(names) == 0 {
			return "", fmt.Errorf("there is no %s %.40q, nor any other", what, text)
		} else if !slices.Contains(names, text) {
			return "", yamlfile.Unknown(what, text, names)
		}
		return text, nil
	}
}

func number(text string) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(math.Abs(x) < 1e15) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return x, nil
}

func weight(text string) (float64, error) {
	x, err := number(strings.TrimSuffix(text, "%"))
	if err != nil || x < 0 {
		return 0, fmt.Errorf("%.40q is not a share such as 80", text)
	}
	return x, nil
}

func chance(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	x, err := number(digits)
	if percent {
		x /= 100
	}
	if err != nil || x < 0 || x > 1 {
		return 0, fmt.Errorf("%.40q is not a chance from 0%% to 100%%", text)
	}
	return x, nil
}

func duration(least, most time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("%.40q is not a time from %v to %v, with its unit", text, least, most)
		}
		return d, nil
	}
}

// time reads a duration, or a number of the limit's periods such as "60 windows".
func (r *reader) time(text string, least, most time.Duration) (time.Duration, error) {
	digits, inWindows := strings.CutSuffix(strings.TrimSuffix(text, "s"), "window")
	if windows, err := number(digits); inWindows && err == nil {
		text = fmt.Sprintf("%.9fs", windows*r.Policy().Limit.Period.Seconds())
		text = strings.Replace(text, ".000000000", "", 1)
	}
	return duration(least, most)(text)
}

func (r *reader) positiveTime(text string) (time.Duration, error) {
	return r.time(text, time.Millisecond, MaxDuration)
}

// instant reads a time at which something begins.
func (r *reader) instant(text string) (time.Duration, error) {
	return r.time(text, 0, r.Duration-time.Millisecond)
}

// deadline reads a time at which something ends.
func (r *reader) deadline(text string) (time.Duration, error) {
	return r.time(text, time.Millisecond, r.Duration)
}

// rate reads requests a second from a rate such as 300/s, or from a multiple of each key's limit such as 3x.
func (r *reader) rate(s *Stream) func(string) (float64, error) {
	perSecond := func(l rules.Limit) float64 { return float64(l.Count) / l.Period.Seconds() }
	return func(text string) (rate float64, _ error) {
		if digits, ok := strings.CutSuffix(strings.ToLower(text), "x"); ok {
			times, _ := number(digits)
			rate = times * perSecond(r.Policy().Limit) * float64(s.Keys) / float64(s.Cost)
		} else if limit, err := rules.ParseLimit(text); err == nil {
			rate = perSecond(limit)
		}
		if !(rate > 0) || math.IsInf(rate, 0) {
			return 0, fmt.Errorf("%.40q is neither a rate such as 300/s nor a multiple of the limit such as 3x", text)
		}
		return rate, nil
	}
}
