! The C API from Fortran: an endpoint sends an array to itself, through injected loss.
!   gfortran hello.f90 $(pkg-config --libs holdfast)
program hello
  use iso_c_binding
  implicit none

  type, bind(c) :: envelope
    integer(c_int64_t) :: peer = 0, tag = 0, ignore = 0
    integer(c_int32_t) :: context = 0, level = 0
    integer(c_int64_t) :: reserved(2) = 0
  end type

  interface
    integer(c_int) function holdfast_options_new(options) bind(c)
      import
      type(c_ptr) :: options
    end function
    integer(c_int) function holdfast_options_set(options, name, text) bind(c)
      import
      type(c_ptr), value :: options
      character(kind=c_char) :: name(*), text(*)
    end function
    subroutine holdfast_options_free(options) bind(c)
      import
      type(c_ptr), value :: options
    end subroutine
    integer(c_int) function holdfast_open(options, endpoint) bind(c)
      import
      type(c_ptr), value :: options
      type(c_ptr) :: endpoint
    end function
    integer(c_int) function holdfast_address(endpoint, address) bind(c)
      import
      type(c_ptr), value :: endpoint
      character(kind=c_char) :: address(64)
    end function
    integer(c_int) function holdfast_add_peer(endpoint, address, peer) bind(c)
      import
      type(c_ptr), value :: endpoint
      character(kind=c_char) :: address(64)
      integer(c_int64_t) :: peer
    end function
    integer(c_int) function holdfast_send(endpoint, to, message, size) bind(c)
      import
      type(c_ptr), value :: endpoint
      type(envelope) :: to
      real(c_double) :: message(*)
      integer(c_size_t), value :: size
    end function
    integer(c_int) function holdfast_receive(endpoint, from, buffer, size, done) bind(c)
      import
      type(c_ptr), value :: endpoint, done
      type(envelope) :: from
      real(c_double) :: buffer(*)
      integer(c_size_t), value :: size
    end function
    integer(c_int) function holdfast_close(endpoint) bind(c)
      import
      type(c_ptr), value :: endpoint
    end function
  end interface

  type(c_ptr) :: options, endpoint
  type(envelope) :: self
  character(kind=c_char) :: address(64)
  real(c_double) :: sent(1000), got(1000)

  call random_number(sent)
  call check(holdfast_options_new(options))
  call check(holdfast_options_set(options, "bind" // c_null_char, "127.0.0.1:0" // c_null_char))
  call check(holdfast_options_set(options, "faults" // c_null_char, "loss=20%" // c_null_char))
  call check(holdfast_open(options, endpoint))
  call holdfast_options_free(options)
  call check(holdfast_address(endpoint, address))
  call check(holdfast_add_peer(endpoint, address, self%peer))
  call check(holdfast_send(endpoint, self, sent, c_sizeof(sent)))
  call check(holdfast_receive(endpoint, self, got, c_sizeof(got), c_null_ptr))
  call check(holdfast_close(endpoint))
  if (any(got /= sent)) error stop "the array changed"
  print "(a)", "Hello through the noise"

contains

  subroutine check(code)
    integer(c_int), intent(in) :: code
    if (code == 0) return
    print "(a, i0)", "holdfast failed with code ", code
    error stop
  end subroutine
end program
