package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

type bundleFlags struct {
	input   inputFlags
	release releaseFlags
	pack    deploy.PackOptions
	out     outFlags
	report  string
	remove  bool
}

func (a *app) bundleCommand() *cobra.Command {
	var flags bundleFlags
	cmd := &cobra.Command{
		Use: "bundle NAME (CHART | --remove) --out FILE", Short: "Seal a release for an agent, with no cluster",
		Args: chartUnless("remove"),
		RunE: func(cmd *cobra.Command, args []string) error {
			sealed, err := a.pack(cmd, args, &flags)
			if err != nil {
				return err
			}
			if err := a.warnOf(sealed); err != nil {
				return err
			}
			if err := a.writeSealed(cmd.Context(), flags.out, sealed); err != nil {
				return err
			}
			return a.print(map[string]any{"file": flags.out.path, "digest": sealed.Digest(), "sequence": flags.pack.Sequence},
				escape(fmt.Sprintf("wrote %s: %s\n", flags.out.path, sealed)))
		},
	}
	flags.input.bind(cmd)
	flags.release.bind(cmd)
	bindKubeVersion(cmd, &flags.pack.KubeVersion)
	a.bindOutput(cmd)
	f := cmd.Flags()
	flags.out.bind(cmd, "file to write; it is left as it is on any failure")
	f.StringVar(&flags.report, "report", "", "the agent's report, from status -o json")
	f.Int64Var(&flags.pack.Sequence, "sequence", 0, "number that orders the release's bundles (default the Unix time in microseconds)")
	f.BoolVar(&flags.remove, "remove", false, "make a bundle that uninstalls the release")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (a *app) pack(cmd *cobra.Command, args []string, flags *bundleFlags) (*bundle.Bundle, error) {
	sequence := time.Now().UnixMicro()
	if cmd.Flags().Changed("report") {
		data, err := a.read(flags.report, maxFile)
		if err != nil {
			return nil, err
		}
		report := new(deploy.Report)
		if err = json.Unmarshal(data, report); err == nil {
			err = report.Validate()
		}
		if err != nil {
			return nil, badInput{fmt.Errorf("%s is not the output of status -o json: %w", flags.report, err)}
		}
		if a.namespace == "" {
			a.namespace = report.Namespace
		}
		flags.pack.Report, sequence = report, max(sequence, report.Sequence+1)
	}
	if !cmd.Flags().Changed("sequence") {
		flags.pack.Sequence = sequence
	}
	if flags.remove {
		return deploy.PackRemoval(a.id(args[0]), deploy.RemovalOptions{
			Sequence: flags.pack.Sequence, Steps: a.setSteps(cmd, &flags.release.stepFlags, new(safety.Steps)), Approval: flags.release.approval,
		})
	}
	release, err := a.releaseOfChart(cmd, args, &flags.input, &flags.release)
	if err != nil {
		return nil, err
	}
	return deploy.Pack(cmd.Context(), release, flags.pack)
}

// replaceFile gives a reader of path the old content or the new, never a part.
// The file is private to its owner, because a bundle holds secrets.
func replaceFile(ctx context.Context, path string, data []byte) error {
	if info, err := os.Stat(path); path == "" || path == "-" || err == nil && !info.Mode().IsRegular() {
		return badInput{errors.New("--out must be a regular file")}
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".bundle-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close(), ctx.Err()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
