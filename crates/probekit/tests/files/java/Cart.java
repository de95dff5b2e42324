package shop.web;

class Cart implements Runnable {
    @Override
    public void run() {}

    void add(int count) {}
}
