! Spends a fifth of a second under two routines.
subroutine relax(grid)
    real(8), intent(inout) :: grid(20000)
    integer :: i
    do i = 2, size(grid)
        grid(i) = sqrt(grid(i - 1) + i)
    end do
end subroutine

subroutine solve(last)
    real(8), intent(out) :: last
    real(8) :: grid(20000), now
    grid = 1
    now = 0
    do while (now < 0.2)
        call relax(grid)
        call cpu_time(now)
    end do
    last = grid(20000)
end subroutine

program sampled
    real(8) :: last
    call solve(last)
    print *, last > 0
end program
