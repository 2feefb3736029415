apiVersion: v2
name: tidegate
description: One region of a tidegate fleet, an edge rate limiter
type: application
version: 0.1.0
kubeVersion: ">=1.26.0-0"
