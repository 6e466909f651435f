import manifest from '../../package.json' with { type: 'json' };

export const VERSION = manifest.version;
export const REQUIRED_NODE_MAJOR = Number(/\d+/.exec(manifest.engines.node));
