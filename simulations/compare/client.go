//go:build linux

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	grpcConnections = 4
	askTimeout      = 10 * time.Second
)

// An asker puts one request, for the key of that number. It is safe for concurrent use.
type asker func(key int) (admitted bool, err error)

func keyName(key int) string { return fmt.Sprintf("key-%08d", key) }

func (t *trial) connect(d door) asker {
	if d.grpc != nil {
		return t.connectGRPC(d)
	}
	client := &fasthttp.HostClient{Addr: d.addr, MaxConns: 2048, MaxIdleConnDuration: time.Minute}
	t.cleanups = append(t.cleanups, client.CloseIdleConnections)
	return func(key int) (bool, error) {
		request, answer := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
		defer fasthttp.ReleaseRequest(request)
		defer fasthttp.ReleaseResponse(answer)
		request.SetRequestURI(d.url())
		request.Header.Set("X-Key", keyName(key))
		if d.body != "" {
			request.Header.SetMethod(fasthttp.MethodPost)
			request.SetBodyString(strings.Replace(d.body, "KEY", keyName(key), 1))
		}
		err := client.DoTimeout(request, answer, askTimeout)
		if status := answer.StatusCode(); err == nil && status != fasthttp.StatusOK && status != fasthttp.StatusTooManyRequests {
			err = fmt.Errorf("status %d: %s", status, answer.Body())
		}
		// Gubernator refuses with 200.
		return answer.StatusCode() == fasthttp.StatusOK && !bytes.Contains(answer.Body(), []byte("OVER_LIMIT")), err
	}
}

func (d door) url() string { return "http://" + d.addr + cmp.Or(d.path, "/") }

// A grpcCall is a method with its messages as bytes, which spares the load's core and needs no
// peer's generated code.
type grpcCall struct {
	method   string
	request  func(key string) message
	admitted func(answer message) (bool, error)
}

var envoyCall = &grpcCall{
	method: "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
	request: func(key string) message {
		entry := message{}.text(1, "client").text(2, key)
		return message{}.text(1, "compare").nested(2, message{}.nested(1, entry))
	},
	admitted: func(answer message) (bool, error) {
		const ok = 1
		code, _ := protowire.ConsumeVarint(answer.field(1))
		return code == ok, nil
	},
}

func gubernatorCall(q quota, global bool) *grpcCall {
	const behaviourGlobal = 2
	terms := message{}.text(1, "q0").number(3, 1).number(4, uint64(q.Count)).number(5, uint64(q.Millis()))
	if global {
		terms = terms.number(7, behaviourGlobal)
	}
	return &grpcCall{
		method:  "/pb.gubernator.V1/GetRateLimits",
		request: func(key string) message { return message{}.nested(1, append(message{}.text(2, key), terms...)) },
		admitted: func(answer message) (bool, error) {
			first, _ := protowire.ConsumeBytes(answer.field(1))
			if reason, _ := protowire.ConsumeString(message(first).field(5)); reason != "" || first == nil {
				return false, fmt.Errorf("no decision: %s", reason)
			}
			return message(first).field(1) == nil, nil // the status is left out when it is "under the limit"
		},
	}
}

func (t *trial) connectGRPC(d door) asker {
	var conns [grpcConnections]*grpc.ClientConn
	for i := range conns {
		conn, err := grpc.NewClient("passthrough:///"+d.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if t.fail(err); err == nil {
			conns[i], t.cleanups = conn, append(t.cleanups, func() { conn.Close() })
		}
	}
	return func(key int) (bool, error) {
		var request, answer emptypb.Empty // all their fields are unknown ones
		request.ProtoReflect().SetUnknown([]byte(d.grpc.request(keyName(key))))
		if err := conns[key%len(conns)].Invoke(t.ctx, d.grpc.method, &request, &answer); err != nil {
			return false, err
		}
		return d.grpc.admitted(message(answer.ProtoReflect().GetUnknown()))
	}
}

// A message is in the wire format of protocol buffers.
type message []byte

func (m message) text(field protowire.Number, s string) message { return m.nested(field, message(s)) }

func (m message) nested(field protowire.Number, inner message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), inner)
}

func (m message) number(field protowire.Number, n uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), n)
}

// field returns the message from that field's value on, or nil.
func (m message) field(want protowire.Number) []byte {
	for {
		field, _, size := protowire.ConsumeField(m)
		if size < 0 {
			return nil
		}
		if field == want {
			return m[protowire.SizeTag(field):]
		}
		m = m[size:]
	}
}
