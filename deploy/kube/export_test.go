package kube

import "k8s.io/client-go/util/flowcontrol"

func RateLimiterOf(c *Cluster) flowcontrol.RateLimiter { return c.client.GetRateLimiter() }
