// The blocking file operations that a file thread can run. `HostFiles.run` calls them by name.
export * from './clean.ts';
export * from './contents.ts';
export * from './directories.ts';
export * from './files.ts';
export * from './locate.ts';
export * from './sysfs.ts';
