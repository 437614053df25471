// Command loopcsi is a CSI driver for one machine: each volume is a sparse file with a real file
// system, on a loop device.
//
// The class parameter `grow` is `online` (XFS) or `restart` (ext4, which grows only while it is unmounted).
// With `detached`, not even its file grows while it is mounted. With `local`, it is tied to one node.
// A volume above 8 GiB is refused, as by a cloud's limit.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	reg "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const name, limit = "loop.csi.test", 8 << 30

type ctx = context.Context

type driver struct {
	csi.UnimplementedIdentityServer
	csi.UnimplementedControllerServer
	csi.UnimplementedNodeServer
	reg.UnimplementedRegistrationServer
	socket, node string
}

// sh runs a script in the directory of the disks, with $1 and so on.
func sh(script string, args ...string) error {
	if out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		return status.Errorf(codes.Internal, "%v: %s", err, out)
	}
	return nil
}

func resize(id string, size int64) error {
	if size > limit {
		return status.Errorf(codes.OutOfRange, "%d bytes is above the limit of 8 GiB", size)
	}
	return sh(`truncate -s ">$2" "$1"`, id, fmt.Sprint(size))
}

func (d *driver) GetInfo(ctx, *reg.InfoRequest) (*reg.PluginInfo, error) {
	return &reg.PluginInfo{Type: reg.CSIPlugin, Name: name, Endpoint: d.socket, SupportedVersions: []string{"1.0.0"}}, nil
}
func (*driver) NotifyRegistrationStatus(ctx, *reg.RegistrationStatus) (*reg.RegistrationStatusResponse, error) {
	return &reg.RegistrationStatusResponse{}, nil
}
func (*driver) GetPluginInfo(ctx, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: name, VendorVersion: "0"}, nil
}
func (*driver) Probe(ctx, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}
func (*driver) GetPluginCapabilities(ctx, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	r := &csi.GetPluginCapabilitiesResponse{}
	for _, t := range []csi.PluginCapability_Service_Type{csi.PluginCapability_Service_CONTROLLER_SERVICE, csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS} {
		r.Capabilities = append(r.Capabilities, &csi.PluginCapability{Type: &csi.PluginCapability_Service_{Service: &csi.PluginCapability_Service{Type: t}}})
	}
	return r, nil
}
func (*driver) ControllerGetCapabilities(ctx, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	r := &csi.ControllerGetCapabilitiesResponse{}
	for _, t := range []csi.ControllerServiceCapability_RPC_Type{csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME, csi.ControllerServiceCapability_RPC_EXPAND_VOLUME} {
		r.Capabilities = append(r.Capabilities, &csi.ControllerServiceCapability{Type: &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: t}}})
	}
	return r, nil
}
func (*driver) NodeGetCapabilities(ctx, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	r := &csi.NodeGetCapabilitiesResponse{}
	for _, t := range []csi.NodeServiceCapability_RPC_Type{csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME, csi.NodeServiceCapability_RPC_EXPAND_VOLUME} {
		r.Capabilities = append(r.Capabilities, &csi.NodeServiceCapability{Type: &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: t}}})
	}
	return r, nil
}
func (d *driver) NodeGetInfo(ctx, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: d.node, AccessibleTopology: &csi.Topology{Segments: map[string]string{name + "/node": d.node}}}, nil
}

func (*driver) CreateVolume(_ ctx, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	fs, size := "xfs", r.CapacityRange.RequiredBytes
	grow := r.Parameters["grow"]
	if grow == "restart" || grow == "detached" {
		fs = "ext4"
	}
	id := r.Name + "." + grow + "." + fs
	var places []*csi.Topology
	if strings.HasPrefix(grow, "local") {
		places = r.AccessibilityRequirements.Preferred[:1]
	}
	err := resize(id, size)
	if err == nil {
		err = sh(`blkid -p "$1" || "mkfs.$2" -q "$1" || { rm "$1"; exit 1; }`, id, fs)
	}
	return &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: id, CapacityBytes: size, AccessibleTopology: places}}, err
}
func (*driver) DeleteVolume(_ ctx, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	return &csi.DeleteVolumeResponse{}, sh(`[ -z "$(losetup -j "$1")" ] || { echo in use; exit 1; }; rm -f "$1"`, r.VolumeId)
}
func (*driver) ControllerExpandVolume(_ ctx, r *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	size := r.CapacityRange.RequiredBytes
	if strings.Contains(r.VolumeId, ".detached.") && sh(`[ -z "$(losetup -j "$1")" ]`, r.VolumeId) != nil {
		return nil, status.Error(codes.FailedPrecondition, "the volume is in use")
	}
	return &csi.ControllerExpandVolumeResponse{CapacityBytes: size, NodeExpansionRequired: true}, resize(r.VolumeId, size)
}

// `mount -o loop` sets autoclear, so the loop device goes with the last mount, even after a kill.
func (*driver) NodeStageVolume(_ ctx, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	return &csi.NodeStageVolumeResponse{}, sh(`mountpoint -q "$2" && exit
		case $1 in *.ext4) e2fsck -fp "$1" || [ $? = 1 ]; resize2fs "$1";; esac
		mount -o loop "$1" "$2"`, r.VolumeId, r.StagingTargetPath)
}
func (*driver) NodeUnstageVolume(_ ctx, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, sh(`! mountpoint -q "$1" || umount "$1"`, r.StagingTargetPath)
}
func (*driver) NodePublishVolume(_ ctx, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	mode := map[bool]string{true: "ro", false: "rw"}[r.Readonly]
	return &csi.NodePublishVolumeResponse{}, sh(`mkdir -p "$2"; mountpoint -q "$2" || mount -o "bind,$3" "$1" "$2"`, r.StagingTargetPath, r.TargetPath, mode)
}
func (*driver) NodeUnpublishVolume(_ ctx, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, sh(`! mountpoint -q "$1" || umount "$1"; [ ! -d "$1" ] || rmdir "$1"`, r.TargetPath)
}
func (*driver) NodeExpandVolume(_ ctx, r *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	if strings.HasSuffix(r.VolumeId, ".xfs") {
		return &csi.NodeExpandVolumeResponse{}, sh(`losetup -c "$(losetup -nO NAME -j "$1")"; xfs_growfs "$2"`, r.VolumeId, r.StagingTargetPath)
	}
	// Staging has grown it, unless the file grew afterwards. This code is how CSI says "not while it is in use".
	if sh(`[ "$(blockdev --getsize64 "$(losetup -nO NAME -j "$1")")" = "$(stat -c %s "$1")" ]`, r.VolumeId) != nil {
		return nil, status.Error(codes.FailedPrecondition, "the volume grows only while it is not in use")
	}
	return &csi.NodeExpandVolumeResponse{}, nil
}

// loopcsi SOCKET NODE, in the directory of the disks. SOCKET is in the kubelet's plugins_registry.
func main() {
	d := &driver{socket: os.Args[1], node: os.Args[2]}
	listener, err := net.Listen("unix", d.socket)
	if err != nil {
		log.Fatal(err)
	}
	var one sync.Mutex
	server := grpc.NewServer(grpc.UnaryInterceptor(func(c ctx, r any, call *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		one.Lock()
		defer one.Unlock()
		answer, err := next(c, r)
		if v, ok := r.(interface{ GetVolumeId() string }); ok {
			log.Println(call.FullMethod, v.GetVolumeId(), err)
		}
		return answer, err
	}))
	csi.RegisterIdentityServer(server, d)
	csi.RegisterControllerServer(server, d)
	csi.RegisterNodeServer(server, d)
	reg.RegisterRegistrationServer(server, d)
	log.Fatal(server.Serve(listener))
}
