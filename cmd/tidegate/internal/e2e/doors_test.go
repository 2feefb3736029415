package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	commonpb "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlspb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node"
)

const (
	doorToken = "door-token-of-the-tests"
	doorRules = "rules: [{name: api, limit: 10/8760h}]"
	doorCheck = `{"rule": "api", "key": "127.0.0.1"}`
)

var doorFlags = []string{"--check", "127.0.0.1:0", "--grpc", "127.0.0.1:0"}

// doorsOf returns the URL of a node's check API, and the address of its gRPC port.
func doorsOf(n *Node) (checkURL, grpcAddr string) {
	var urls struct{ Check, GRPC string }
	n.awaitRecord("started", &urls)
	_, grpcAddr, _ = strings.Cut(urls.GRPC, "://")
	return urls.Check, grpcAddr
}

func dialGRPC(t testing.TB, addr string, creds credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(creds))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func askAsEnvoy(ctx context.Context, conn *grpc.ClientConn) error {
	entries := []*commonpb.RateLimitDescriptor_Entry{{Key: "remote_address", Value: "127.0.0.1"}}
	_, err := rlspb.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx,
		&rlspb.RateLimitRequest{Domain: "edge", Descriptors: []*commonpb.RateLimitDescriptor{{Entries: entries}}})
	return err
}

func TestEveryDoorSpendsOneAllowance(t *testing.T) {
	realProcesses(t)
	n := StartNode(t, append(doorFlags, "--upstream", StartUpstream(t, "app").URL, "--drain-delay", "1m",
		"--rules", WriteFile(t, t.TempDir(), "rules.yaml", doorRules), "--cluster", "127.0.0.1:0", "--expect", "1",
		"--secret-file", WriteFile(t, t.TempDir(), "secret", Secret))...)
	library, err := node.New(node.Config{
		Name: "library", Region: "eu", Logger: slog.New(slog.DiscardHandler),
		Cluster: cluster.Config{Listen: "127.0.0.1:0", Join: []string{clusterAddr(n)}, Secret: Secret},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	if err := library.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}

	checkURL, grpcAddr := doorsOf(n)
	conn := dialGRPC(t, grpcAddr, insecure.NewCredentials())
	n.Get("/")
	Send(http.MethodPost, checkURL+"/v1/check", doorCheck)
	Send(http.MethodGet, checkURL+"/v1/auth", "")
	askAsEnvoy(ctx, conn)
	library.Allow("api", "127.0.0.1")
	n.AwaitRemaining("api", "127.0.0.1", 5)

	n.Signal(syscall.SIGTERM)
	Eventually(t, func() error {
		answer, err := Send(http.MethodGet, checkURL+"/readyz", "")
		return answer.want(http.StatusServiceUnavailable, err)
	})
	Eventually(t, func() error {
		health, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
		if health.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
			return fmt.Errorf("while it drains, the node's health is %v (%w)", health, err)
		}
		return askAsEnvoy(ctx, conn)
	})
}

func clusterAddr(n *Node) string {
	var record struct{ Advertise string }
	n.awaitRecord("started", &record)
	return record.Advertise
}

func TestDoorsWithTokensAndCertificates(t *testing.T) {
	realProcesses(t)
	own, callers, strangers := t.TempDir(), t.TempDir(), t.TempDir()
	trusting := writeCertificate(t, own).Transport.(*http.Transport).TLSClientConfig
	writeCertificate(t, callers)
	writeCertificate(t, strangers)
	n := NewNode(t, append(doorFlags, "--rules", WriteFile(t, own, "rules.yaml", doorRules))...)
	for _, door := range []string{"CHECK", "GRPC"} {
		for setting, value := range map[string]string{
			"TOKEN": doorToken, "ALLOW": "127.0.0.1", "CLIENT_CA": filepath.Join(callers, "cert.pem"),
			"TLS_CERT": filepath.Join(own, "cert.pem"), "TLS_KEY": filepath.Join(own, "key.pem"),
		} {
			n.Env = append(n.Env, "TIDEGATE_"+door+"_"+setting+"="+value)
		}
	}
	n.Start()
	checkURL, grpcAddr := doorsOf(n)

	holding := func(dir string) *tls.Config {
		config := trusting.Clone()
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
		if err != nil {
			t.Fatal(err)
		}
		config.Certificates = []tls.Certificate{pair}
		return config
	}
	expect := func(who string, config *tls.Config, token string, want bool) {
		t.Helper()
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		answer, err := send(client, http.MethodPost, checkURL+"/v1/check", doorCheck, "Authorization", "Bearer "+token)
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		grpcErr := askAsEnvoy(ctx, dialGRPC(t, grpcAddr, credentials.NewTLS(config)))
		if err = answer.want(http.StatusOK, err); (err == nil) != want || (grpcErr == nil) != want {
			t.Errorf("%s: the check API gives %v, and gRPC %v", who, err, grpcErr)
		}
	}
	first := holding(callers)
	expect("a caller", first, doorToken, true)
	expect("a caller with a wrong token", first, Token, false)
	expect("no certificate", trusting, doorToken, false)
	expect("a stranger", holding(strangers), doorToken, false)

	writeCertificate(t, callers)
	n.Reload()
	expect("the former caller", first, doorToken, false)
	expect("the new caller", holding(callers), doorToken, true)
	n.Stop()
}
