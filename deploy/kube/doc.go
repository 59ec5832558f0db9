// Package kube is a [deploy.Cluster] on a real Kubernetes API server.
//
//	cluster, err := kube.New(restConfig, kube.Options{})
//	if err != nil {
//		return err
//	}
//	store := helmstore.New(cluster)
//
// Make one [Cluster] for each cluster and share it, because it caches
// discovery. It opens no watch, runs nothing in the background and logs
// nothing. Beyond discovery, which every account may read, it needs rights only
// on the objects that it is asked about.
package kube
