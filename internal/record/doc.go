// Package record is the one codec for the JSON lines that all destinations
// share, and the one place where a call is put together from its records.
//
// To write, a [Batch] encodes a [telemetry.Record] as a [Line], and a [Chainer]
// gives that its place in the hash chain. To read, [Parse] turns any bytes into a
// [Record] or refuses them, and an [Assembler] joins records into a [Call].
//
// A line has three parts, in this order:
//
//	{"time":…,"event":…,"severity":…,"trace_id":…,"span_id":…,   the envelope
//	 "tooltrail.server":…, …                                     the attributes: facts, who called, and content
//	 "salt":…,"seal":…,"seq":…,"hash":…}                         the link, in which the seal is optional
package record
