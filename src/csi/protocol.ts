// The parts of CSI and of the kubelet's plugin registration that we serve, by the specifications' field numbers.
// Messages of the same shape are declared once, since their names are not on the wire.
import type { ServiceDefinition } from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import protobuf from 'protobufjs';

const CSI = `
syntax = "proto3";
package csi.v1;

service Identity {
  rpc GetPluginInfo(Empty) returns (PluginInfo);
  rpc GetPluginCapabilities(Empty) returns (PluginCapabilities);
  rpc Probe(Empty) returns (Empty);
}
service Node {
  rpc NodeGetInfo(Empty) returns (NodeInfo);
  rpc NodeGetCapabilities(Empty) returns (NodeCapabilities);
  rpc NodeStageVolume(Stage) returns (Empty);
  rpc NodeUnstageVolume(AtPath) returns (Empty);
  rpc NodePublishVolume(Publish) returns (Empty);
  rpc NodeUnpublishVolume(AtPath) returns (Empty);
  rpc NodeGetVolumeStats(AtPath) returns (Statistics);
  rpc NodeExpandVolume(Expand) returns (Empty);
}

message Empty {}
message Typed { int32 type = 1; }
message PluginInfo { string name = 1; string vendor_version = 2; }
message PluginCapabilities { message Item { Typed volume_expansion = 2; } repeated Item capabilities = 1; }
message NodeInfo { string node_id = 1; }
message NodeCapabilities { message Item { Typed rpc = 1; } repeated Item capabilities = 1; }
message Capability {
  message Mount { string fs_type = 1; repeated string mount_flags = 2; }
  Empty block = 1; Mount mount = 2; Typed access_mode = 3;
}
message AtPath { string volume_id = 1; string path = 2; }
message Expand { string volume_id = 1; string path = 2; string staging_path = 4; }
message Stage {
  string volume_id = 1; string path = 3; Capability capability = 4;
  map<string, string> secrets = 5; map<string, string> volume_context = 6;
}
message Publish {
  string volume_id = 1; string staging_path = 3; string path = 4; Capability capability = 5; bool readonly = 6;
  map<string, string> volume_context = 8;
}
message Statistics {
  message Usage { int64 available = 1; int64 total = 2; int64 used = 3; int32 unit = 4; }
  repeated Usage usage = 1;
}`;

const REGISTRATION = `
syntax = "proto3";
package pluginregistration;

service Registration {
  rpc GetInfo(Empty) returns (PluginInfo);
  rpc NotifyRegistrationStatus(RegistrationStatus) returns (Empty);
}

message Empty {}
message PluginInfo { string type = 1; string name = 2; string endpoint = 3; repeated string supported_versions = 4; }
message RegistrationStatus { bool plugin_registered = 1; string error = 2; }`;

/** Returns the services of a protocol by their full names. Absent fields are read as their defaults. */
export function loadServices(source: string): Record<string, ServiceDefinition> {
  const definitions = fromJSON(protobuf.parse(source).root.toJSON(), { defaults: true, longs: Number });
  return definitions as Record<string, ServiceDefinition>;
}

export const services = { ...loadServices(CSI), ...loadServices(REGISTRATION) };

export const ONLINE_EXPANSION = 1;
export const NodeCapability = { stage: 1, statistics: 2, expand: 3 };
export const Unit = { bytes: 1, inodes: 2 };
/** SINGLE_NODE_READER_ONLY and MULTI_NODE_READER_ONLY. */
const READER_MODES = [2, 3];

export interface Capability {
  block: object | null;
  mount: { fsType: string; mountFlags: string[] } | null;
  accessMode: { type: number } | null;
}

/** Names a volume, and the staging, target or volume path that the call is about. */
export interface AtPath {
  volumeId: string;
  path: string;
}

export interface ExpandRequest extends AtPath {
  stagingPath: string;
}

export interface MountRequest extends AtPath {
  capability: Capability | null;
  volumeContext: Record<string, string>;
}

/** Whether the volume's access mode lets no pod write, whatever the pod itself asks for. */
export const hasReaderMode = ({ capability }: MountRequest) => READER_MODES.includes(capability?.accessMode?.type ?? 0);

export interface StageRequest extends MountRequest {
  secrets: Record<string, string>;
}

export interface PublishRequest extends MountRequest {
  stagingPath: string;
  readonly: boolean;
}
