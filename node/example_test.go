package node_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node"
)

func ExampleNode_Allow() {
	n, err := node.New(node.Config{Rules: "rules: [{name: exports, key: consumer, limit: 2/hour}]"})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()

	for _, user := range []string{"alice", "alice", "alice", "bob"} {
		allowed, err := n.Allow("exports", user)
		fmt.Println(user, allowed, err)
	}
	// Output:
	// alice true <nil>
	// alice true <nil>
	// alice false <nil>
	// bob true <nil>
}

// Pace the calls to someone else's API.
func ExampleNode_Wait() {
	n, err := node.New(node.Config{Rules: "rules: [{name: mail, key: none, limit: 100/s, algorithm: leaky-bucket}]"})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()

	for i := range 3 {
		if err := n.Wait(context.Background(), "mail", ""); err != nil {
			return
		}
		fmt.Println("sent", i)
	}
	// Output:
	// sent 0
	// sent 1
	// sent 2
}

func ExampleNode_Middleware() {
	n, err := node.New(node.Config{Limit: "2/hour"})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()

	handler := n.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	}))
	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
}

// Spend on two rules, or on neither.
func ExampleNode_Check() {
	n, err := node.New(node.Config{Rules: `
rules:
  - {name: calls, key: consumer, limit: 10/hour}
  - {name: tokens, key: consumer, limit: 1000/week, algorithm: token-bucket}
`})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()

	items := []node.Item{
		{Rule: "calls", Key: "alice"},
		{Rule: "tokens", Key: "alice", Terms: node.Terms{Cost: 600}},
	}
	var d node.Decision
	for range 2 {
		if err := n.Check(items, &d); err != nil {
			return
		}
		fmt.Println(d.Outcome)
	}
	for s := range d.Standings() {
		fmt.Println(s.Rule, "has", s.Remaining, "left")
	}
	// Output:
	// admitted
	// refused
	// calls has 9 left
	// tokens has 400 left
}

// Join a running fleet, and share its rules, consumers and counts.
func ExampleNew() {
	n, err := node.New(node.Config{
		Region:  "eu",
		DataDir: "/var/lib/shop/tidegate",
		Cluster: cluster.Config{
			Listen: ":7946",
			Join:   []string{"tidegate.internal:7946"},
			Secret: os.Getenv("TIDEGATE_SECRET"),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()

	if err := n.WaitReady(context.Background()); err == nil {
		fmt.Println("the leader is", n.Status().Leader)
	}
}
