! Computes in a module's procedure, and calls an API from another.
module physics
    use iso_c_binding
    interface
        integer(c_int) function release(event) bind(c, name="clReleaseEvent")
            import
            type(c_ptr), value :: event
        end function
    end interface
contains
    subroutine solve(total)
        real(8) :: total, now
        integer :: i
        now = 0
        do while (now < 0.1)
            do i = 1, 100000
                total = sqrt(total + i)
            end do
            call cpu_time(now)
        end do
    end subroutine

    subroutine tidy(total)
        real(8) :: total
        total = total + release(c_null_ptr)
    end subroutine
end module

program modules
    use physics
    real(8) :: total = 0
    call solve(total)
    call tidy(total)
end program
