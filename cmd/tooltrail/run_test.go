package main

// Run is main, for the tests that run tooltrail as a process.
var Run = run
