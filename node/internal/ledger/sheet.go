package ledger

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/region"
)

const (
	// header begins each sheet and each question to a peer.
	header = Prefix + "1\n"
	// Prefix tells a question for [Ledger.Answer] from any other.
	Prefix = "tidegate usage "

	sheetRows = 4096
	maxName   = 200     // bytes of a consumer or a plan, as in the store
	maxSheet  = 8 << 20 // bytes, unpacked
)

// A label names one revision of a sheet. Only the process that made a sheet revises it, so of two
// copies the higher revision holds all that the lower does.
type label struct {
	Day      Day    `json:"day"`
	Region   string `json:"region"`
	Regional bool   `json:"regional"`
	ID       uint64 `json:"id"`
	Revision uint64 `json:"revision"`
}

// A sheet is up to sheetRows accounts of one day, as one process counted them. Its data is gzip of
// the header and then CSV, so that zcat can read it.
type sheet struct {
	label
	Data []byte `json:"data"`
}

type row struct {
	Account
	Counts
}

const labelFormat = "%s %s %x %d csv gz"

func (l label) fileName() string {
	reach := map[bool]string{false: "global", true: "regional"}[l.Regional]
	return strings.ReplaceAll(fmt.Sprintf(labelFormat, l.Region, reach, l.ID, l.Revision), " ", ".")
}

func parseLabel(day Day, fileName string) (label, bool) {
	l, reach := label{Day: day}, ""
	_, err := fmt.Sscanf(strings.ReplaceAll(fileName, ".", " "), labelFormat, &l.Region, &reach, &l.ID, &l.Revision)
	l.Regional = reach == "regional"
	return l, err == nil && l.fileName() == fileName && region.Check(l.Region) == nil
}

func encode(rows []row) []byte {
	var data bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid, and writing to memory cannot fail
	_, _ = io.WriteString(zip, header)
	w := csv.NewWriter(zip)
	for _, r := range rows {
		_ = w.Write(r.appendCells([]string{r.Consumer, r.Plan, r.Rule}))
	}
	w.Flush()
	_ = zip.Close()
	return data.Bytes()
}

func (c Counts) appendCells(cells []string) []string {
	return append(cells, strconv.FormatInt(c.Requests, 10), strconv.FormatInt(c.Refused, 10), strconv.FormatInt(c.Cost, 10))
}

func decode(data []byte) ([]row, error) {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(zip, maxSheet+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSheet {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxSheet>>20)
	}
	if text, err = cutHeader(text); err != nil {
		return nil, err
	}
	r := csv.NewReader(bytes.NewReader(text))
	r.FieldsPerRecord, r.ReuseRecord = 6, true
	var rows []row
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		var numbers [3]int64
		for i := range numbers {
			if numbers[i], err = strconv.ParseInt(cells[3+i], 10, 64); err != nil {
				return nil, err
			}
		}
		rows = append(rows, row{Account{cells[0], cells[1], cells[2]}, Counts{numbers[0], numbers[1], numbers[2]}})
	}
}

func cutHeader(text []byte) ([]byte, error) {
	if rest, ok := bytes.CutPrefix(text, []byte(header)); ok {
		return rest, nil
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return nil, fmt.Errorf("its format is %.40q, and this tidegate reads %q", line, strings.TrimSpace(header))
}
