// For C and C++. docs/compatibility.md says what each release keeps.

#ifndef HOLDFAST_VERSION_H_
#define HOLDFAST_VERSION_H_

#define HOLDFAST_VERSION "1.1.0"
#define HOLDFAST_VERSION_MAJOR 1
#define HOLDFAST_VERSION_MINOR 1

#endif  // HOLDFAST_VERSION_H_
