# `link` needs a library that nothing has built. Its command is right, so no repair of it would help: the plan lacks a step.
goal: Build and test the `sum32` program
workspace: .
nodes:
  - id: configure
    goal: Record the version
    run: mkdir -p build && echo '#define VERSION "1.0"' > build/version.h
  - id: compile
    goal: Compile the program
    needs: configure
    run: cc -c src/main.c -Ibuild -Ivendor/checksum -o build/main.o
  - id: link
    goal: Link the program
    needs: compile
    run: cc build/main.o vendor/checksum/libchecksum.a -o build/sum32
  - id: test
    goal: Compare it with the published Adler-32 of "Wikipedia"
    needs: link
    run: printf Wikipedia | build/sum32 > build/test.txt
    ensures:
      - run: printf Wikipedia | build/sum32 | grep -x 11e60398
  - id: manual
    goal: Write the manual
    needs: configure
    run: sed -n 's|^// ||p' src/main.c > build/manual.txt
  - id: package
    goal: Pack the program and its manual
    needs: [test, manual]
    run: tar -czf build/sum32.tar.gz -C build sum32 manual.txt
accept:
  - run: tar -xzf build/sum32.tar.gz -C /tmp && printf abc | /tmp/sum32 | grep -x 024d0127
